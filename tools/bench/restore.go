package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

func measureFork(l *lab, samples int) []report.Result {
	g, r := l.guest(standard), report.Result{Row: "fork", Unit: "ms"}
	byTurns(samples,
		func() { r.Baseline = append(r.Baseline, l.timeBare(&r)) },
		func() { r.Measured = append(r.Measured, l.timeFork(g, g.checkpointID, &r)) })
	return []report.Result{r}
}

// measureSpare is measureFork with a spare VM. Neither side is timed while the next spare is made.
func measureSpare(l *lab, samples int) []report.Result {
	g, h, r := l.guest(standard), l.hostd, report.Result{Row: "spare", Unit: "ms"}
	usual := h.Flags
	h.Flags = slices.Concat(usual, []string{"--spare-vms", "1"})
	h.Restart(l.whole)
	defer func() {
		h.Flags = usual
		h.Restart(l.whole)
	}()
	fork := func(r *report.Result) float64 {
		took := l.timeFork(g, g.checkpointID, r)
		h.AwaitSpares(l.step, 1)
		time.Sleep(settleTime)
		return took
	}
	fork(nil) // a new hostd has read nothing yet
	byTurns(samples,
		func() { r.Baseline = append(r.Baseline, l.timeBare(&r)) },
		func() { r.Measured = append(r.Measured, fork(&r)) })
	return []report.Result{r}
}

// measureCold counts the standard guest's own creation as its first sample.
func measureCold(l *lab, samples int) []report.Result {
	g, r := l.guest(standard), report.Result{Row: "cold", Unit: "ms"}
	l.timeFork(g, g.checkpointID, nil) // other guests may have pushed it out of the cache
	for created := g; ; {
		r.Baseline = append(r.Baseline, created.cold)
		r.Note("the baseline's build, ms", created.build)
		for range 3 {
			r.Measured = append(r.Measured, l.timeFork(g, g.checkpointID, nil))
		}
		if len(r.Baseline) == samples {
			return []report.Result{r}
		}
		var s *api.Session
		created, s = l.create(standard)
		l.purge(s)
	}
}

func measureSize(l *lab, samples int) []report.Result {
	big, little, r := l.guest(large), l.guest(small), report.Result{Row: "size", Unit: "ms"}
	byTurns(samples,
		func() { r.Baseline = append(r.Baseline, l.timeFork(little, little.checkpointID, nil)) },
		func() { r.Measured = append(r.Measured, l.timeFork(big, big.checkpointID, &r)) })
	return []report.Result{r}
}

// measureDepth changes 256 KiB of the application's data between checkpoints.
func measureDepth(l *lab, samples int) []report.Result {
	g, r := l.guest(standard), report.Result{Row: "depth", Unit: "ms"}
	s, deepest := l.fork(g, g.checkpointID), ""
	for range 99 {
		l.get(s, l.dirtying(4))
		deepest = l.checkpoint(s).ID
	}
	l.purge(s)
	l.warm(g, deepest)
	byTurns(samples,
		func() { r.Baseline = append(r.Baseline, l.timeFork(g, g.checkpointID, nil)) },
		func() { r.Measured = append(r.Measured, l.timeFork(g, deepest, &r)) })
	return []report.Result{r}
}

// forkMany asks for all at once, and returns when the last has answered.
func (l *lab) forkMany(g *guest, count int) []*api.Session {
	forks := make([]*api.Session, count)
	each(count, count, func(i int) { forks[i] = l.fork(g, g.checkpointID) })
	return forks
}

func measureFanOut(l *lab, samples int) []report.Result {
	g, r := l.guest(small), report.Result{Row: "fanout", Unit: "ms"}
	sample := func(count int, into *report.Series) {
		var forks []*api.Session
		l.counted(func() {
			*into = append(*into, timed(func() { forks = l.forkMany(g, count) }))
		}).note(&r, fmt.Sprintf("for each of %d, ", count), count)
		l.purge(forks...)
	}
	l.timeFork(g, g.checkpointID, nil)
	sample(5, &r.Baseline)
	for range samples {
		sample(50, &r.Measured)
		time.Sleep(10 * settleTime)
		sample(5, &r.Baseline)
	}
	return []report.Result{r}
}

// measurePrivate counts all that only one VMM process maps, the VMM's own memory included.
func measurePrivate(l *lab, samples int) []report.Result {
	g, r := l.guest(standard), report.Result{Row: "private", Unit: "MiB"}
	l.forkMany(g, max(2, samples))
	time.Sleep(10 * time.Second)
	for _, pid := range l.hostd.VMMs() {
		r.Measured = append(r.Measured, float64(must(bare.PrivateBytes(pid)))/mib)
		r.Note("page tables besides, MiB", processMiB(pid, "status", "VmPTE"))
	}
	return []report.Result{r}
}
