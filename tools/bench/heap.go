package main

import (
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measurePagerHeap follows the large captures with 50 forks. It takes the most that the
// pager has had resident since it started, garbage and stacks included, less its program.
func measurePagerHeap(l *lab) report.Result {
	peak := func() float64 {
		pid := l.pagerPID()
		return processMiB(pid, "status", "VmHWM") - processMiB(pid, "status", "RssFile")
	}
	r := report.Result{Row: "pager-heap", Unit: "MiB"}
	r.Note("before the forks, MiB", peak())
	l.purge(l.forkMany(l.guest(small), 50)...)
	r.Measured = report.Series{peak()}
	return r
}

// measureHeap counts all anonymous memory, which is the heap with its garbage,
// and the stacks. It is the hostd that made the objects, and has since listed
// them all and restored one.
//
// To run every session would take too long. So a hundred forks run and change their
// memory, which is enough to fill the caches, and ten sessions start from each one's checkpoint.
func measureHeap(l *lab, _ int) []report.Result {
	const sessions, perSnapshot, checkpointsEach = 1000, 10, 10
	g, client := l.guest(standard), l.hostd.Client
	snapshots := make([]string, sessions/perSnapshot)
	for i := range snapshots {
		s := l.fork(g, g.checkpointID)
		l.get(s, l.dirtying(256))
		snapshots[i] = l.checkpoint(s).ID
		check(client.Sessions.Purge(l.ctx, s.ID))
	}
	each(sessions, 8, func(i int) {
		s := must(client.Sessions.Create(l.ctx, api.SessionCreate{CheckpointID: snapshots[i/perSnapshot], DesiredState: api.DesiredSuspended}))
		for range checkpointsEach {
			l.checkpoint(s)
		}
	})
	if len(must(client.Sessions.List(l.ctx))) < sessions || len(must(client.Checkpoints.List(l.ctx))) < sessions*checkpointsEach {
		panic(errors.New("not all of the objects are listed"))
	}
	l.timeFork(g, snapshots[0], nil)
	serve, pager := processMiB(l.hostd.PID(), "status", "RssAnon"), processMiB(l.pagerPID(), "status", "RssAnon")
	r := report.Result{Row: "heap", Unit: "MiB", Measured: report.Series{serve + pager}}
	r.Note("hostd, MiB", serve)
	r.Note("the pager, MiB", pager)
	r.Note("the most that the pager ever held, MiB", processMiB(l.pagerPID(), "status", "VmHWM"))
	return []report.Result{r}
}
