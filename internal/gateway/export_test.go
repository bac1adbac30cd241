package gateway

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// exhaust leaves a limiter with nothing to give for an hour. It returns a test
// of whether a caller is waiting for it.
func exhaust(limiter *rate.Limiter) (awaited func() bool) {
	limiter.SetLimit(rate.Every(time.Hour))
	limiter.AllowN(time.Now(), int(limiter.Tokens()))
	limiter.Reserve() // what was left may have been most of one
	before := limiter.Tokens()
	return func() bool { return limiter.Tokens() < before }
}

func (p *Port) ExhaustLedgerCalls() (awaited func() bool) { return exhaust(p.gate.Limits.UsingLedger) }
func (p *Port) ExhaustQueries() (awaited func() bool)     { return exhaust(p.gate.Limits.Querying) }

// AwaitNoResets spares Attach the two seconds in which a guest may yet reset a connection
// to an earlier hostd. Call it first, and only if the guests have closed them all.
func (g *Gateway) AwaitNoResets() { g.began = time.Time{} }

// LastRefusal returns why a guarded connection was last reset, or nil.
func (p *Port) LastRefusal() *api.Refusal {
	refusals := p.guard.Refusals()
	if len(refusals) == 0 {
		return nil
	}
	return refusals[0].Error
}
