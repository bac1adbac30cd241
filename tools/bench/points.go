package main

import (
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measurePoints takes the throughput of a guest that rewrites 32 MiB without a break, with and without recovery points.
func measurePoints(l *lab, samples int) []report.Result {
	const (
		every = api.Duration("10s")
		// The first point is due at once, so a sample has three, and ends before the fourth.
		length  = 29 * time.Second
		workMiB = 32
	)
	g, r := l.guest(standard), report.Result{Row: "points", Unit: "MiB/s"}
	s, sessions := l.fork(g, g.checkpointID), l.hostd.Client.Sessions
	work := func() { l.get(s, fmt.Sprintf("/load?mib=%d&seed=%d", workMiB, l.seed())) }
	throughput := func(every api.Duration) float64 {
		must(sessions.Update(l.ctx, s.ID, api.SessionUpdate{CheckpointEvery: &every}))
		began, rounds := time.Now(), 0
		for ; time.Since(began) < length; rounds++ {
			work()
		}
		return float64(rounds*workMiB) / time.Since(began).Seconds()
	}
	// Neither kind of sample should pay for the first touch of that memory.
	work()
	l.checkpoint(s)
	work()
	byTurns(samples, func() {
		r.Baseline = append(r.Baseline, throughput(""))
	}, func() {
		began := time.Now()
		r.Measured = append(r.Measured, throughput(every))
		points := must(l.hostd.Client.Checkpoints.Find(l.ctx, client.Filter{Session: s.ID, Automatic: true, Since: began}))
		if len(points) < 2 {
			panic(fmt.Errorf("only %d recovery points were taken in %s", len(points), length))
		}
		for _, c := range points {
			r.Note("a point's pause, ms", float64(c.PauseMillis))
			r.Note("changed, MiB", float64(c.ChangedBytes)/mib)
		}
	})
	return []report.Result{r}
}
