package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestATroubledSessionIsMarkedWhereverItAppears(t *testing.T) {
	s := api.Session{Meta: api.Meta{ID: "id", Naming: api.Naming{Name: "agent"}}, State: api.SessionRunning, TemplateID: "base", Troubles: []api.Trouble{
		{Code: "disk_full", Detail: "the disk is full"}, {Code: "agent_hung", Detail: "the agent does not answer"},
	}}
	const marked = "running (disk_full, agent_hung)"
	if got := sessionState(s); got != marked {
		t.Errorf("a list shows %q", got)
	}
	if row := (lineage{sessions: []api.Session{s}}).nodes()[0].draw(nil, "", "")[0]; row[2] != marked {
		t.Errorf("the tree shows %q", row)
	}
	if found := sessionFindings(s); len(found) != 2 || found[1].Problem != "agent_hung" || !strings.HasPrefix(found[1].Cause, "the agent does not answer") {
		t.Errorf("check finds %+v", found)
	}
}

func TestTheCauseOfACrashIsShownWholeAndAsText(t *testing.T) {
	s := api.Session{State: api.SessionCrashed, Error: api.Errorf(api.CodeGuestFailed, "it crashed:\r\nKernel panic\x1b[2J\nstate\trunning\n")}
	var out strings.Builder
	if err := (&app{out: &out}).show(s); err != nil {
		t.Fatal(err)
	}
	const want = `
error.detail   it crashed:
               Kernel panic\x1b[2J
               state  running
host_id `
	if !strings.Contains(out.String(), want) {
		t.Errorf("got\n%s", &out)
	}
	if found := sessionFindings(s); len(found) != 1 || !strings.HasPrefix(found[0].Cause, "it crashed: see `cairn session show") {
		t.Errorf("check finds %+v", found)
	}
}

func TestDeletingATroubledSessionSaysHowMuchWasKept(t *testing.T) {
	now := time.Now()
	made := func(name string) api.Meta {
		return api.Meta{Naming: api.Naming{Name: name}, CreatedAt: now, DeletedAt: now}
	}
	for want, inTrash := range map[string]api.Checkpoint{
		"Its last checkpoint,":          {Meta: made("agent"), ChangedBytes: 4096},
		"Its disk, without its memory":  {Meta: made("agent"), DiskOnly: true},
		"Only its last stored snapshot": {Meta: made("agent")},
		"It left no last checkpoint":    {Meta: made("before-restore-abc"), ChangedBytes: 4096},
	} {
		if got := describeEnd(&api.Session{State: api.SessionRunning}, []api.Checkpoint{inTrash}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
