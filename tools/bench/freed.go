package main

import (
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureFreed takes what a checkpoint adds to the store after a new fork has written and freed.
func measureFreed(l *lab, samples int) []report.Result {
	const freedMiB = 512
	g := l.guest(large)
	sample := func(r *report.Result, path string) {
		s := l.fork(g, g.checkpointID)
		l.get(s, fmt.Sprintf("%s?mib=%d&seed=%d", path, freedMiB, l.seed()))
		before := l.packBytes()
		c, took := l.timeCheckpoint(s, r)
		r.Measured = append(r.Measured, (l.packBytes()-before)/mib)
		r.Note("the checkpoint, ms", took)
		r.Note("its pause, ms", float64(c.PauseMillis))
		l.purge(s, l.fork(g, c.ID)) // the fork checks the data that was not freed
	}
	memory, disk := report.Result{Row: "freed-memory", Unit: "MiB"}, report.Result{Row: "freed-disk", Unit: "MiB"}
	for range samples {
		sample(&memory, "/free-memory")
		sample(&disk, "/free-disk")
	}
	return []report.Result{memory, disk}
}
