package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureWarm is measureFork with a VM waiting in a pool. Neither side is timed while the pool refills.
func measureWarm(l *lab, samples int) []report.Result {
	g, h := l.guest(standard), l.hostd
	r, memory := report.Result{Row: "warm", Unit: "ms"}, report.Result{Row: "warm-memory", Unit: "MiB"}
	keep := func(count int) {
		must(h.Client.Checkpoints.Update(l.ctx, g.checkpointID, api.CheckpointUpdate{Warm: &count}))
		h.AwaitWarm(l.step, count)
	}
	keep(1)
	defer keep(0)
	fork := func() float64 {
		pid := h.VMMs()[0]
		memory.Measured = append(memory.Measured, float64(must(bare.PrivateBytes(pid)))/mib)
		counts{}.addProcess("the VMM", pid).note(&r, "before the request, ", 1)
		took := l.timeFork(g, g.checkpointID, &r)
		if slices.Contains(h.VMMs(), pid) {
			panic(fmt.Errorf("the fork did not take the VM that was waiting, process %d", pid))
		}
		h.AwaitWarm(l.step, 1)
		time.Sleep(settleTime)
		return took
	}
	byTurns(samples,
		func() { r.Baseline = append(r.Baseline, l.timeBare(&r)) },
		func() { r.Measured = append(r.Measured, fork()) })
	return []report.Result{r, memory}
}
