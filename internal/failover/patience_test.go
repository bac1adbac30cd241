package failover

import (
	"cmp"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func TestWhichAbsencesCountTowardsMostHosts(t *testing.T) {
	now := time.Now()
	lately, long := catalog.Absence{Since: now}, catalog.Absence{Since: now.Add(-forgetAfter)}
	for name, c := range map[string]struct {
		state    api.HostState
		absence  catalog.Absence
		stranded int
		want     reason
	}{
		"just lost":                {api.HostActive, lately, 0, reasonMostDown},
		"long lost, with sessions": {api.HostActive, long, 1, reasonMostDown},
		"long lost":                {api.HostActive, long, 0, noReason},
		"stopped on purpose":       {api.HostActive, catalog.Absence{Since: now, Stopped: true}, 1, noReason},
		"drained":                  {api.HostDrained, lately, 0, noReason},
		"dead":                     {api.HostDead, lately, 0, noReason},
	} {
		s := &catalog.Session{HostID: "lost", Protection: catalog.Protection{Fences: true}}
		round := census{settled: true, now: now, stranded: map[string][]*catalog.Session{"third": make([]*catalog.Session, c.stranded)}, Roll: catalog.Roll{
			Hosts:    []catalog.Host{{ID: "runner", Up: true}, {ID: "lost", State: api.HostActive}, {ID: "third", State: c.state}},
			Absences: map[string]catalog.Absence{"third": c.absence},
		}}
		if got := round.reasonToWait(s); got != c.want {
			t.Errorf("with a third host that is %s: got %q, want %q", name, got, c.want)
		}
		round.settled = false
		if got, want := round.reasonToWait(s), cmp.Or(c.want, reasonJustBack); got != want {
			t.Errorf("the same, with a runner that is just back: got %q, want %q", got, want)
		}
	}
}
