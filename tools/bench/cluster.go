package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// The periodic work that an idle cluster does comes round every idlePeriod. What
// goes on all the time is measured for idleSample, and scaled up.
const idlePeriod, idleSample = 10 * time.Minute, 30 * time.Second

// simulation is a cluster whose hosts are in this process, and run no VMs. Its etcd is another process.
type simulation struct {
	*sessiontest.Cluster
	hosts []*sessiontest.Host
	// traffic is the bytes that have passed between the hosts and etcd, both ways.
	traffic atomic.Int64
}

// measureCluster compares 100 hosts with 10, each of which has 100 sessions with 10 checkpoints each.
func measureCluster(l *lab, samples int) []report.Result {
	small, large := simulate(l.step, 10), simulate(l.step, 100)
	heap := report.Result{Row: "cluster-heap", Unit: "MiB"}
	peakHeap := watchHeap()
	idle := report.Result{Row: "cluster-idle", Unit: "KiB"}
	smallBefore, largeBefore := small.traffic.Load(), large.traffic.Load()
	time.Sleep(idleSample)
	smallSteady, largeSteady := small.traffic.Load()-smallBefore, large.traffic.Load()-largeBefore
	idle.Baseline, idle.Measured = small.idleKiB(l.ctx, smallSteady, &idle), large.idleKiB(l.ctx, largeSteady, &idle)

	create, list := report.Result{Row: "cluster-create", Unit: "ms"}, report.Result{Row: "cluster-list", Unit: "ms"}
	compare := func(r *report.Result, do func(*simulation)) {
		byTurns(samples,
			func() { r.Baseline = append(r.Baseline, timed(func() { do(small) })) },
			func() { r.Measured = append(r.Measured, timed(func() { do(large) })) })
	}
	compare(&list, func(s *simulation) { s.list(l.ctx) })
	compare(&create, func(s *simulation) { s.create(l.ctx, s.hosts[0], "") })
	// A host that starts reads every session.
	large.hosts[0].Kill()
	heap.Note("a restart of one of the 100 hosts, ms", timed(func() { check(large.hosts[0].Start(nil)) }))
	heap.Measured = report.Series{peakHeap()}
	return []report.Result{idle, create, list, heap}
}

func simulate(t *scope, hosts int) *simulation {
	const sessionsEach, checkpointsEach = 100, 10
	address, s := startEtcd(t), new(simulation)
	s.Cluster = sessiontest.NewCluster(t, connect(t, address, new(atomic.Int64)))
	for i := range hosts {
		s.hosts = append(s.hosts, s.AddHost(connect(t, address, &s.traffic)))
		check(s.hosts[i].Start(nil))
	}
	each(hosts*sessionsEach, 32, func(i int) {
		h := s.hosts[i%hosts]
		record := s.create(t.ctx, h, h.ID)
		for range checkpointsEach {
			meta := s.Catalog.Checkpoints.NewMeta(sessiontest.Project, api.Naming{})
			must(h.Hostd().Sessions.Checkpoints.Create(t.ctx, meta, record, snapshot.Captured{Snapshot: record.Snapshot}, api.CheckpointCreate{}, catalog.Request{}))
		}
	})
	return s
}

// create returns once a new session runs, on hostID or else wherever it is placed.
func (s *simulation) create(ctx context.Context, via *sessiontest.Host, hostID string) *catalog.Session {
	m := via.Hostd().Sessions
	record := must(m.Create(ctx, sessiontest.Project, api.SessionCreate{TemplateID: s.TemplateID, HostID: hostID}, catalog.Request{}))
	record = must(m.Catalog.Sessions.Wait(ctx, sessiontest.Project, record.ID, time.Minute, func(r *catalog.Session) bool { return !r.State.Passing() }))
	if record.State != api.SessionRunning {
		panic(fmt.Errorf("a new session is %s", record.State))
	}
	return record
}

// list reads the first page of the running sessions, and of all checkpoints.
func (s *simulation) list(ctx context.Context) {
	c := s.hosts[0].Hostd().Sessions.Catalog
	sessions := must(c.Sessions.Page(ctx, catalog.Query{Project: sessiontest.Project, State: string(api.SessionRunning)}, "", catalog.PageSize))
	checkpoints := must(c.Checkpoints.Page(ctx, catalog.Query{Project: sessiontest.Project, Trash: catalog.NoTrash}, "", catalog.PageSize))
	if len(sessions.Items) != catalog.PageSize || len(checkpoints.Items) != catalog.PageSize {
		panic(fmt.Errorf("the pages have %d sessions and %d checkpoints", len(sessions.Items), len(checkpoints.Items)))
	}
}

// idleKiB returns the traffic of one idlePeriod, for each host. steady is that of idleSample.
func (s *simulation) idleKiB(ctx context.Context, steady int64, r *report.Result) report.Series {
	before, d := s.traffic.Load(), s.hosts[0].Hostd()
	check(d.Sweeper.Sweep(ctx, time.Now()))
	must(d.Failover.Rescue(ctx))
	for _, job := range d.Sessions.Ledger.Jobs() {
		must(job.Do(ctx))
	}
	forEach := func(bytes int64) float64 { return float64(bytes) / 1024 / float64(len(s.hosts)) }
	always, periodic := forEach(steady*int64(idlePeriod/idleSample)), forEach(s.traffic.Load()-before)
	r.Note(fmt.Sprintf("%d hosts: leases and watches, KiB", len(s.hosts)), always)
	r.Note(fmt.Sprintf("%d hosts: a share of the jobs, KiB", len(s.hosts)), periodic)
	return report.Series{always + periodic}
}

// watchHeap follows the heap of this process, with its garbage, until its peak is asked for.
func watchHeap() (peakMiB func() float64) {
	runtime.GC()
	stop, peak := make(chan struct{}), make(chan uint64)
	go func() {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for most, ticks := uint64(0), time.Tick(10*time.Millisecond); ; {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
			select {
			case <-ticks:
			case <-stop:
				peak <- most
				return
			}
		}
	}()
	return func() float64 {
		close(stop)
		return float64(<-peak) / mib
	}
}
