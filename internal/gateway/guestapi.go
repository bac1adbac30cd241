package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	maxMissedListed = 200
	// maxCallBytes has room for both outputs of a command, in base64.
	maxCallBytes = 3 * api.MaxOnceOutput
)

// guestWriter carries an exchange through a ServeMux.
type guestWriter struct {
	http.ResponseWriter
	x *exchange
}

func (p *Port) guestRoutes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*exchange) error{
		"GET /v1/actions":    (*exchange).listMissed,
		"POST /v1/waivers":   (*exchange).waive,
		"POST /v1/once":      (*exchange).beginOnce,
		"POST /v1/once/{id}": (*exchange).reportOnce,
		"/": func(*exchange) error {
			return refuse(api.RefusedBadRequest, "There is no such call: use GET /v1/actions or POST /v1/waivers.")
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			x := w.(guestWriter).x
			if err := serve(x); err != nil {
				x.refuse(x.explain(err))
			}
		})
	}
	return mux
}

// explain turns any error into something to tell the guest.
func (x *exchange) explain(err error) *api.Refusal {
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return refusal
	}
	switch problem := api.ToProblem(err); {
	case x.p.recheck(x.p.ctx).stale:
		return ledger.Stale()
	case problem.Code == api.CodeForbidden:
		return refuse(api.RefusedDenied, "%s.", problem.Detail)
	case problem.Status < http.StatusInternalServerError:
		return refuse(api.RefusedBadRequest, "%s.", problem.Detail)
	}
	return ledger.LedgerDown()
}

func (x *exchange) decode(into any) error {
	refusal := x.readBody()
	if refusal != nil {
		return refusal
	}
	if len(x.body) > maxCallBytes {
		return refuse(api.RefusedTooLarge, "A call to Cairn may have at most %d bytes.", maxCallBytes)
	}
	if err := json.Unmarshal(x.body, into); err != nil {
		return refuse(api.RefusedBadRequest, "The body is not the JSON that this call takes: %s.", clip(err.Error(), 200))
	}
	return nil
}

func jsonResponse(value any) *api.Response {
	return &api.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: toJSON(value)}
}

// walking bounds the calls that walk a family's history.
func (x *exchange) walking(walk func(context.Context) (any, error)) error {
	if err := x.p.limits.usingLedger.Wait(x.req.Context()); err != nil {
		return err
	}
	if err := x.p.parsing.Acquire(x.req.Context(), 1); err != nil {
		return err
	}
	result, err := walk(x.req.Context())
	x.p.parsing.Release(1)
	if err == nil {
		x.respond(jsonResponse(result))
	}
	return err
}

func (x *exchange) listMissed() error {
	return x.walking(func(ctx context.Context) (any, error) {
		actions, count, err := x.p.execution.Missed(ctx, maxMissedListed)
		return api.MissedActions{Actions: actions, Count: count}, err
	})
}

func (x *exchange) waive() error {
	var req api.WaiverCreate
	if err := x.decode(&req); err != nil {
		return err
	}
	return x.walking(func(ctx context.Context) (any, error) {
		g, err := x.p.refresh(ctx)
		if err != nil {
			return nil, err
		}
		waived, err := x.p.execution.Waive(ctx, req, g.mayWaive)
		return api.MissedActions{Actions: waived[:min(len(waived), maxMissedListed)], Count: len(waived)}, err
	})
}

// mayWaive allows a guest's waiver only if every rule that it would free agrees.
func (g *grant) mayWaive(action api.Action) error {
	forbidden := api.Errorf(api.CodeForbidden, "The policy lets only an operator waive action %s: ask one", action.ID)
	own := ruleFor(g.policy, action.Origin)
	if own == nil {
		return forbidden
	}
	for _, rule := range g.policy.Rules {
		onLane := rule == own || rule.Mode == api.ModeLedger && cmp.Or(rule.Lane, rule.Host) == action.Lane
		if onLane && rule.OnDivergence == api.DivergenceOperator {
			return forbidden
		}
	}
	return nil
}
