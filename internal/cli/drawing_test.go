package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestTreeHangsOrphansFromTheirNearestAncestor(t *testing.T) {
	var clock time.Time
	meta := func(name string) api.Meta {
		clock = clock.Add(time.Second)
		return api.Meta{ID: name, Naming: api.Naming{Name: name}, CreatedAt: clock}
	}
	l := lineage{
		templates: []api.Template{{Meta: meta("base"), State: "ready", TemplateSpec: api.TemplateSpec{MemoryMiB: 256}}},
		sessions: []api.Session{
			{Meta: meta("agent"), State: "idle", TemplateID: "base"},
			{Meta: meta("try"), State: "running", TemplateID: "base", CheckpointID: "ready"},
			{Meta: meta("stray"), State: "running", TemplateID: "old", CheckpointID: "gone"},
		},
		checkpoints: []api.Checkpoint{
			{Meta: meta("ready"), CapturedFrom: "agent", TemplateID: "base", StoredBytes: 3 << 20},
			{Meta: meta("best"), CapturedFrom: "gone", ParentID: "ready", TemplateID: "base"},
			{Meta: meta("lone"), CapturedFrom: "gone", TemplateID: "base"},
		},
		actions: []api.Action{{SessionID: "try"}, {SessionID: "try", State: api.ActionInDoubt}, {SessionID: "gone"}},
	}
	var rows [][]string
	for _, root := range l.roots(func(id string) *node { return &node{Kind: "template", ID: id, State: "deleted"} }) {
		rows = root.draw(rows, "", "")
	}
	var out strings.Builder
	const want = `
base           template    ready    256 MiB memory  -
├─ agent       session     idle     -               -
│  └─ ready    checkpoint  -        3.0 MiB stored  -
│     ├─ try   fork        running  -               2 (1 in doubt)
│     └─ best  checkpoint  -        0.0 MiB stored  -
└─ lone        checkpoint  -        0.0 MiB stored  -
old            template    deleted  -               -
└─ stray       fork        running  -               -
`
	if err := (&app{out: &out}).align(rows); err != nil || out.String() != want[1:] {
		t.Errorf("got %v\n%s", err, &out)
	}
}

func TestLogLinesAreJoinedBeforeTheyAreMadeSafe(t *testing.T) {
	const text = "\x1b[1;31mé\x1b[0m\tok\r\n\x1b[2J\u009b\rend"
	for _, asJSON := range []bool{false, true} {
		var out strings.Builder
		lines := &logLines{app: &app{out: &out, json: asJSON}}
		for i := range len(text) {
			_ = lines.add(&api.Output{Chunks: []api.Chunk{{Stream: api.Stdout, Data: []byte{text[i]}}}})
		}
		_ = lines.flush()
		_, last, _ := strings.Cut(out.String(), "\n")
		var line struct{ Text string }
		if !asJSON && out.String() != "é\tok\n"+`\x1b[2J\u009b\rend`+"\n" {
			t.Errorf("got %q", &out)
		}
		if asJSON && (json.Unmarshal([]byte(last), &line) != nil || line.Text != "\x1b[2J\u009b\rend" || strings.ContainsAny(last, "\x1b\u009b")) {
			t.Errorf("got %q", &out)
		}
	}
}

func TestTheEscapeCountsOnlyAtTheStartOfALine(t *testing.T) {
	for typed, want := range map[string]string{"~.": "<left>", "a\r~.b": "a\r<left>", "a~.": "a~.", "~~.": "~.", "~/bin\r": "~/bin\r", "~\r~.": "~\r<left>"} {
		filter, got := escapeFilter{lineStart: true}, ""
		for i := range len(typed) {
			keys, escaped := filter.apply([]byte{typed[i]})
			got += string(keys)
			if escaped {
				got += "<left>"
				break
			}
		}
		if got != want {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}
