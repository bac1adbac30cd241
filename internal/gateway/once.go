package gateway

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	maxOnceKeyBytes = 256
	onceOrigin      = "cairn-guest:"
)

// beginOnce claims a command. The guest is then the wire: it is told to run the
// command, and its connection stays open for as long as that may be going on.
func (x *exchange) beginOnce() error {
	var req api.OnceRequest
	if err := x.decode(&req); err != nil {
		return err
	}
	if req.Key == "" || len(req.Key) > maxOnceKeyBytes || len(req.Command) == 0 {
		return refuse(api.RefusedKeyMissing, "Give a key of 1 to %d bytes, and a command.", maxOnceKeyBytes)
	}
	d, err := x.takeOver()
	if err != nil {
		return err
	}
	defer d.close()
	started := false
	wire := func(ctx context.Context, dispatch ledger.Dispatch) ledger.Outcome {
		if d.gone() {
			return ledger.Outcome{State: api.ActionVoid, Detail: "the caller left before the command was started"}
		}
		started = true
		x.note(verdictSent, http.StatusAccepted, dispatch.ActionID)
		d.whole(&api.Response{Status: http.StatusAccepted}, dispatch.ActionID)
		select {
		case <-d.ctx.Done():
		case <-ctx.Done():
		}
		return ledger.Outcome{State: api.ActionInDoubt, Detail: "the command was interrupted before it reported a result"}
	}
	answer, err := x.p.execution.Do(d.ctx, ledger.Request{
		Method: "RUN", Origin: onceOrigin, Path: "once", Lane: "once", Operation: req.Command[0],
		Fingerprint: toJSON(req), Key: req.Key, AllowDivergence: true, ByGuest: true, Gone: d.gone, Room: x.makeAnswerRoom,
	}, func(context.Context) (ledger.Wire, error) { return wire, nil })
	if !started {
		d.answer(answer, err, &sender{})
	}
	return nil
}

func (x *exchange) reportOnce() error {
	var result api.OnceResult
	if err := x.decode(&result); err != nil {
		return err
	}
	if max(len(result.Stdout), len(result.Stderr)) > api.MaxOnceOutput {
		return refuse(api.RefusedTooLarge, "Each output may have at most %d bytes.", api.MaxOnceOutput)
	}
	outcome := ledger.Outcome{State: api.ActionDone, Response: jsonResponse(result)}
	if result.NotStarted {
		outcome.State, outcome.Detail = api.ActionVoid, "the command could not be started"
	}
	d, err := x.takeOver()
	if err != nil {
		return err
	}
	defer d.close()
	answer, err := x.p.execution.Report(d.ctx, x.req.PathValue("id"), outcome)
	if err != nil {
		d.whole(x.render(x.explain(err)), "")
		return nil
	}
	d.deliver(answer, func() { d.whole(&api.Response{Status: http.StatusNoContent}, answer.Action.ID) })
	return nil
}
