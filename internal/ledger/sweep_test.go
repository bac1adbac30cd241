package ledger

import (
	"context"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestADoubtIsNotReadAgainUntilASendCouldBeOverdue(t *testing.T) {
	r := newRig(t)
	r.write(r.start("fam", nil), requestFor("a", ""), api.ActionInDoubt)
	r.equal("the wait", must(r.doubtOverdue(r.ctx, time.Now())), r.cfg.Timing.Send)
}

func TestASendIsPutInDoubtAtItsDeadline(t *testing.T) {
	r := newRig(t)
	sending := func(context.Context, Dispatch) Outcome {
		read := func() *record { return must(r.unsettled(r.ctx))[0] }
		deadline := read().Sender.Deadline
		r.equal("the wait", must(r.doubtOverdue(r.ctx, deadline.Add(-time.Minute))), time.Minute)
		r.equal("the shortest wait", must(r.doubtOverdue(r.ctx, deadline.Add(-time.Millisecond))), r.cfg.Timing.Sweep)
		r.equal("before the deadline", read().State, api.ActionSending)
		must(r.doubtOverdue(r.ctx, deadline))
		r.equal("at the deadline", read().State, api.ActionInDoubt)
		return Outcome{State: api.ActionDone, Response: &api.Response{Status: 200}}
	}
	must(r.start("fam", nil).Do(r.ctx, requestFor("a", ""), func(context.Context) (Wire, error) { return sending, nil }))
}
