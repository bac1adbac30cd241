package commands

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestListsFilterAndComeNewestFirst(t *testing.T) {
	c := newTerminal(t)
	template := c.Builtin(t)
	naming := func(name, team string) api.Naming {
		return api.Naming{Name: name, Labels: map[string]string{"suite": "lists", "team": team}}
	}
	rest := func(create api.SessionCreate) *api.Session {
		create.DesiredState = api.DesiredSuspended
		return c.Session(t, create)
	}
	capture := func(naming api.Naming, session string) {
		testhost.Must(c.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{Naming: naming, SessionID: session}))(t)
	}
	rest(api.SessionCreate{Naming: naming("list-a", "x,y=z"), TemplateID: template.ID})
	b := rest(api.SessionCreate{Naming: naming("list-b", "w"), TemplateID: template.ID})
	capture(naming("list-of-a", "w"), "list-a")
	capture(naming("list-of-b", "w"), "list-b")
	rest(api.SessionCreate{Naming: naming("list-c", "w"), CheckpointID: "list-of-a"})

	for line, want := range map[string]string{
		"session list":                                                 "a b c",
		"session list --newest-first":                                  "c b a",
		"session list --limit 2":                                       "c b",
		"session list --label team=x,y=z":                              "a",
		"session list --state suspended --since 1d":                    "a b c",
		"session list --state running":                                 "",
		"session list --lineage list-of-a":                             "a c",
		"session list --lineage " + b.FamilyID:                         "b",
		"session list --template " + template.Name:                     "a b c",
		"session list --template " + api.NewID("tpl"):                  "",
		"session list --until " + b.CreatedAt.Format(time.RFC3339Nano): "a",
		"checkpoint list --newest-first":                               "of-b of-a",
		"checkpoint list --lineage list-c":                             "of-a",
		"checkpoint list --session list-b --since 2001-01-01":          "of-b",
		"template list --state ready":                                  "",
		"token list --limit 1":                                         "",
	} {
		var got []string
		for _, found := range asJSON[[]api.Meta](c, line+" --label suite=lists") {
			got = append(got, strings.TrimPrefix(found.Name, "list-"))
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("cairn %s lists %v, want %s", line, got, want)
		}
	}
	c.expect(1, "session list --state asleep", "state", "running")
	c.expect(1, "session list --since yesterday", `--since "yesterday"`)
	c.expect(1, "session list --since 1h --until 2h", "is before since")
	c.expect(1, "session list --label team", "KEY=VALUE")
	c.expect(1, "session list --limit 0", "at least 1")
	c.expect(1, "checkpoint list --lineage nothing", `no session or checkpoint "nothing"`)
}
