package gateway

import (
	"time"

	"golang.org/x/time/rate"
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
