// Package guestapi is what a guest can ask of Cairn itself, at
// http://cairn.internal, with or without a policy:
//
//	GET  /v1/actions     api.MissedActions
//	GET  /v1/refusals    api.RefusedConnections
//	GET  /v1/proposals   api.GuestProposals
//	POST /v1/waivers     api.WaiverCreate, where on_divergence allows it
//	POST /v1/once        api.OnceRequest: 200 replays an api.OnceResult; 202 says
//	                     to run the command, and to keep the connection open
//	POST /v1/once/{id}   the api.OnceResult of that command
package guestapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/web"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	maxMissedListed = 200
	// maxCallBytes has room for both outputs of a command, in base64.
	maxCallBytes = 3 * api.MaxOnceOutput
)

// call is one request. It is a ResponseWriter so that it can pass through a ServeMux.
type call struct {
	http.ResponseWriter
	req   *http.Request
	x     *web.Exchange
	gate  *gate.Gate
	guard *guard.Guard
}

// New returns the API of one execution.
func New(g *gate.Gate, guarding *guard.Guard) web.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*call) error{
		"GET /v1/actions":    (*call).listMissed,
		"GET /v1/refusals":   (*call).listRefusals,
		"GET /v1/proposals":  (*call).listProposals,
		"POST /v1/waivers":   (*call).waive,
		"POST /v1/once":      (*call).beginOnce,
		"POST /v1/once/{id}": (*call).reportOnce,
		"/": func(*call) error {
			return gate.Refuse(api.RefusedBadRequest, "There is no such call: use GET /v1/actions, GET /v1/refusals, GET /v1/proposals or POST /v1/waivers.")
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			c := w.(*call)
			if err := serve(c); err != nil {
				c.x.Refuse(c.explain(err))
			}
		})
	}
	return func(x *web.Exchange, w http.ResponseWriter, req *http.Request) {
		mux.ServeHTTP(&call{w, req, x, g, guarding}, req)
	}
}

// explain turns any error into something to tell the guest.
func (c *call) explain(err error) *api.Refusal {
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return refusal
	}
	switch problem := api.ToProblem(err); {
	case c.gate.Recheck(c.gate.Ctx).Stale:
		return ledger.Stale()
	case problem.Code == api.CodeForbidden:
		return gate.Refuse(api.RefusedDenied, "%s.", problem.Detail)
	case problem.Status < http.StatusInternalServerError:
		return gate.Refuse(api.RefusedBadRequest, "%s.", problem.Detail)
	}
	return ledger.LedgerDown()
}

func (c *call) decode(into any) error {
	body, refusal := c.x.ReadBody()
	if refusal != nil {
		return refusal
	}
	if len(body) > maxCallBytes {
		return gate.Refuse(api.RefusedTooLarge, "A call to Cairn may have at most %d bytes.", maxCallBytes)
	}
	if err := json.Unmarshal(body, into); err != nil {
		return gate.Refuse(api.RefusedBadRequest, "The body is not the JSON that this call takes: %s.", gate.Clip(err.Error(), 200))
	}
	return nil
}

func jsonResponse(value any) *api.Response {
	return &api.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: web.ToJSON(value)}
}

// walking bounds the calls that walk a family's history.
func (c *call) walking(walk func(context.Context) (any, error)) error {
	if err := c.gate.Limits.UsingLedger.Wait(c.req.Context()); err != nil {
		return err
	}
	if err := c.gate.Limits.Parsing.Acquire(c.req.Context(), 1); err != nil {
		return err
	}
	result, err := walk(c.req.Context())
	c.gate.Limits.Parsing.Release(1)
	if err == nil {
		c.x.Respond(jsonResponse(result))
	}
	return err
}

func (c *call) listMissed() error {
	return c.walking(func(ctx context.Context) (any, error) {
		actions, count, err := c.gate.Execution.Missed(ctx, maxMissedListed)
		return api.MissedActions{Actions: actions, Count: count}, err
	})
}

func (c *call) listRefusals() error {
	c.x.Respond(jsonResponse(api.RefusedConnections{Refusals: c.guard.Refusals()}))
	return nil
}

func (c *call) waive() error {
	var req api.WaiverCreate
	if err := c.decode(&req); err != nil {
		return err
	}
	return c.walking(func(ctx context.Context) (any, error) {
		g, err := c.gate.Refresh(ctx)
		if err != nil {
			return nil, err
		}
		waived, err := c.gate.Execution.Waive(ctx, req, func(a api.Action) error { return mayWaive(g.Policy, a) })
		return api.MissedActions{Actions: waived[:min(len(waived), maxMissedListed)], Count: len(waived)}, err
	})
}

// mayWaive allows a guest's waiver only if every rule that it would free agrees.
func mayWaive(rules *policy.Policy, action api.Action) error {
	forbidden := api.Errorf(api.CodeForbidden, "The policy lets only an operator waive action %s: ask one", action.ID)
	own := gate.RuleFor(rules, action.Origin)
	if own == nil {
		return forbidden
	}
	for _, rule := range rules.Rules {
		onLane := rule == own || rule.UsesLedger() && cmp.Or(rule.Lane, rule.Host) == action.Lane
		if onLane && rule.OnDivergence == api.DivergenceOperator {
			return forbidden
		}
	}
	return nil
}
