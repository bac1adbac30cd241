package session

import (
	"cmp"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func TestRepairPicksItsStepFromTheRecordTheVMAndTheTime(t *testing.T) {
	passed := time.Time{}.Add(time.Hour)
	none, well := facts{}, facts{hasVM: true, epoch: 2}
	exited, older, unused := facts{hasVM: true, epoch: 2, exited: true}, facts{hasVM: true, epoch: 1}, facts{hasVM: true, epoch: 2, idle: true}
	automatic := catalog.Protection{Recovery: "automatic", Fences: true}
	recovering := func(next time.Time) catalog.Protection {
		p := automatic
		p.LastRecovery = &catalog.LastRecovery{NextAt: next}
		return p
	}
	retrying := func(r catalog.Retries) catalog.Session {
		s := catalog.Session{State: suspended, DesiredState: "active", Protection: automatic}
		s.Error, s.FailedResume = catalog.ProblemOf(errInterrupted), &r
		return s
	}
	for name, c := range map[string]struct {
		record catalog.Session
		facts  facts
		want   step
	}{
		"all is well":                {catalog.Session{State: running}, well, stepNone},
		"at rest":                    {catalog.Session{State: suspended}, none, stepNone},
		"a start was left":           {catalog.Session{State: starting}, none, stepStart},
		"a suspend was left":         {catalog.Session{State: suspending}, well, stepRunOn},
		"a suspend landed unseen":    {catalog.Session{State: suspended}, older, stepStopVM},
		"a rollback landed unseen":   {catalog.Session{State: starting}, older, stepStopVM},
		"the VM has exited":          {catalog.Session{State: running}, exited, stepRecordCrash},
		"the VM is not there":        {catalog.Session{State: suspending}, none, stepRecordCrash},
		"it is idle":                 {catalog.Session{State: running}, unused, stepPause},
		"its time is up":             {catalog.Session{State: starting, Limits: catalog.Limits{TTL: "1h"}}, none, stepExpire},
		"its time is not up":         {catalog.Session{State: running, Limits: catalog.Limits{TTL: "2h"}}, well, stepNone},
		"its deadline has come":      {catalog.Session{State: suspended, Deadline: passed}, none, stepDelete},
		"its deadline is to come":    {catalog.Session{State: running, Deadline: passed.Add(time.Second)}, well, stepNone},
		"it expired before it":       {catalog.Session{State: expired, Deadline: passed}, none, stepDelete},
		"another host's deadline":    {catalog.Session{State: suspended, HostID: "there", Deadline: passed}, none, stepNone},
		"its deadline suspends it":   {catalog.Session{State: running, Deadline: passed, OnDeadline: "suspend"}, well, stepRest},
		"that has just failed":       {catalog.Session{State: running, Deadline: passed, OnDeadline: "suspend"}, facts{hasVM: true, epoch: 2, restAfter: passed.Add(time.Second)}, stepNone},
		"another host starts it":     {catalog.Session{State: starting, HostID: "there", Limits: catalog.Limits{TTL: "1h"}}, none, stepNone},
		"another host has taken it":  {catalog.Session{State: running, HostID: "there"}, well, stepStopVM},
		"it has become automatic":    {catalog.Session{State: running, Protection: catalog.Protection{Recovery: "automatic"}}, well, stepAcknowledge},
		"its recovery is due":        {catalog.Session{State: crashed, Protection: recovering(passed)}, none, stepRecover},
		"its recovery backs off":     {catalog.Session{State: crashed, Protection: recovering(passed.Add(time.Second))}, none, stepNone},
		"its host is shutting down":  {catalog.Session{State: crashed, Protection: recovering(passed)}, facts{closing: true}, stepNone},
		"a shutdown suspended it":    {catalog.Session{State: suspended, DesiredState: "active", Protection: automatic}, none, stepRecover},
		"its resume is due again":    {retrying(catalog.Retries{NextAt: passed}), none, stepRecover},
		"its resume backs off":       {retrying(catalog.Retries{NextAt: passed.Add(time.Second)}), none, stepNone},
		"its resume was given up":    {retrying(catalog.Retries{Failures: maxFailures + 1}), none, stepNone},
		"its owner suspended it":     {catalog.Session{State: suspended, DesiredState: "suspended", Protection: automatic}, none, stepNone},
		"a point is due":             {catalog.Session{State: running}, facts{hasVM: true, epoch: 2, pointDue: true}, stepPoint},
		"a crash's disk is needed":   {catalog.Session{State: crashed, ExecutionID: "exe", Unsalvaged: true}, facts{remains: "exe"}, stepNone},
		"a crash's disk is salvaged": {catalog.Session{State: crashed, ExecutionID: "exe"}, facts{remains: "exe"}, stepRemoveRemains},
	} {
		c.record.HostID, c.record.Epoch = cmp.Or(c.record.HostID, "here"), 2
		c.facts.hostID, c.facts.now = "here", c.record.CreatedAt.Add(time.Hour)
		if got := next(&c.record, c.facts); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
