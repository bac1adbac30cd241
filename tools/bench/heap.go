package main

import (
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureHeap counts all anonymous memory, which is the heap with its garbage,
// and the stacks. It is the hostd that made the objects, and has since listed
// them all and restored one.
func measureHeap(l *lab, _ int) []report.Result {
	const sessions, checkpointsEach = 1000, 10
	g, client := l.guest(small), l.hostd.Client
	var last string
	each(sessions, 8, func(i int) {
		s := must(client.Sessions.Create(l.ctx, api.SessionCreate{CheckpointID: g.checkpointID, DesiredState: api.DesiredSuspended}))
		for range checkpointsEach {
			if c := l.checkpoint(s); i == 0 {
				last = c.ID
			}
		}
	})
	if len(must(client.Sessions.List(l.ctx))) < sessions || len(must(client.Checkpoints.List(l.ctx))) < sessions*checkpointsEach {
		panic(errors.New("not all of the objects are listed"))
	}
	l.timeFork(g, last, nil)
	serve, pager := processMiB(l.hostd.PID(), "status", "RssAnon"), processMiB(l.pagerPID(), "status", "RssAnon")
	r := report.Result{Row: "heap", Unit: "MiB", Measured: report.Series{serve + pager}}
	r.Note("hostd, MiB", serve)
	r.Note("the pager, MiB", pager)
	return []report.Result{r}
}
