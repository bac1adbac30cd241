package guestapi

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/web"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	maxOnceKeyBytes = 256
	onceOrigin      = "cairn-guest:"
)

// beginOnce claims a command. The guest is then the wire: it is told to run the
// command, and its connection stays open for as long as that may be going on.
func (c *call) beginOnce() error {
	var req api.OnceRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	if req.Key == "" || len(req.Key) > maxOnceKeyBytes || len(req.Command) == 0 {
		return gate.Refuse(api.RefusedKeyMissing, "Give a key of 1 to %d bytes, and a command.", maxOnceKeyBytes)
	}
	d, err := c.x.TakeOver()
	if err != nil {
		return err
	}
	defer d.Close()
	started := false
	wire := func(ctx context.Context, dispatch ledger.Dispatch) ledger.Outcome {
		if d.Gone() {
			return ledger.Outcome{State: api.ActionVoid, Detail: "the caller left before the command was started"}
		}
		started = true
		c.x.Note(gate.VerdictSent, http.StatusAccepted, dispatch.ActionID)
		d.Accept(dispatch.ActionID)
		select {
		case <-d.Ctx.Done():
		case <-ctx.Done():
		}
		return ledger.Outcome{State: api.ActionInDoubt, Detail: "the command was interrupted before it reported a result"}
	}
	answer, err := c.gate.Execution.Do(d.Ctx, ledger.Request{
		Method: "RUN", Origin: onceOrigin, Path: "once", Lane: "once", Operation: req.Command[0],
		Fingerprint: web.ToJSON(req), Key: req.Key, AllowDivergence: true, ByGuest: true, Gone: d.Gone, Room: c.x.MakeAnswerRoom,
	}, func(context.Context) (ledger.Wire, error) { return wire, nil })
	if !started {
		d.Answer(answer, err)
	}
	return nil
}

func (c *call) reportOnce() error {
	var result api.OnceResult
	if err := c.decode(&result); err != nil {
		return err
	}
	if max(len(result.Stdout), len(result.Stderr)) > api.MaxOnceOutput {
		return gate.Refuse(api.RefusedTooLarge, "Each output may have at most %d bytes.", api.MaxOnceOutput)
	}
	outcome := ledger.Outcome{State: api.ActionDone, Response: jsonResponse(result)}
	if result.NotStarted {
		outcome.State, outcome.Detail = api.ActionVoid, "the command could not be started"
	}
	d, err := c.x.TakeOver()
	if err != nil {
		return err
	}
	defer d.Close()
	answer, err := c.gate.Execution.Report(d.Ctx, c.req.PathValue("id"), outcome)
	if err != nil {
		d.Whole(c.x.Render(c.explain(err)), "")
		return nil
	}
	d.Deliver(answer, func() { d.Whole(&api.Response{Status: http.StatusNoContent}, answer.Action.ID) })
	return nil
}
