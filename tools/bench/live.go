package main

import (
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureLive times a fork of a running session, to its first response. Each sample has a parent of its own.
func measureLive(l *lab, samples int) []report.Result {
	const dirtyMiB = 256
	g, h, r := l.guest(standard), l.hostd, report.Result{Row: "live", Unit: "ms"}
	check(h.Shutdown())
	b := l.restartBehindBucket()
	dirtied := func() *api.Session {
		b.bytesPerSecond.Store(0)
		s := l.fork(g, g.checkpointID)
		l.get(s, fmt.Sprintf("/load?mib=%d&seed=%d", dirtyMiB, l.seed()))
		b.bytesPerSecond.Store(slow)
		return s
	}
	finish := func(parent, child *api.Session) {
		c := must(h.Client.Checkpoints.Get(l.ctx, child.CheckpointID))
		if c.ChangedBytes < dirtyMiB*mib {
			panic(fmt.Errorf("only %d bytes changed", c.ChangedBytes))
		}
		l.purge(parent, child)
	}
	byTurns(samples, func() {
		var child *api.Session
		parent := dirtied()
		r.Baseline = append(r.Baseline, timed(func() { child = l.fork(g, l.checkpoint(parent).ID) }))
		finish(parent, child)
	}, func() {
		parent := dirtied()
		began := time.Now()
		child := &must(h.Client.Fork(l.ctx, parent.ID, api.ForkCreate{})).Sessions[0]
		r.Note("the capture, ms", millis(time.Since(began)))
		checkRecord(l.get(child, "/record"), g.seed)
		r.Measured = append(r.Measured, millis(time.Since(began)))
		must(h.Client.WaitDurable(l.ctx, child.ID))
		r.Note("until it is durable, ms", millis(time.Since(began)))
		finish(parent, child)
	})
	return []report.Result{r}
}
