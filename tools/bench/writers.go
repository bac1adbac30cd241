package main

import (
	"net"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureWriters has each session make one write after another, in a family of its own.
// Every sample has new sessions, which stay within the burst that a guest is allowed:
// its rate limit would slow the lone session, and flatter the ratio.
func measureWriters(l *lab, samples int) []report.Result {
	endpoints, members := startMembers(l.step, 3)
	w := newWorldOn(l.step, endpoints)
	r := report.Result{Row: "writers", Unit: "writes/s"}
	rate := func(who string, sessions, writesEach int) float64 {
		guests := make([]*gatewaytest.Guest, sessions)
		for i := range guests {
			guests[i] = w.NewSession()
			defer guests[i].Port.Close()
		}
		link := w.Host.Etcd
		commits, reads, own, etcds := link.Commits.Load(), link.Reads.Load(), cpuMillis(os.Getpid()), cpuMillis(members...)
		took := timed(func() {
			each(sessions, sessions, func(i int) {
				dial := func() net.Conn { return must(guests[i].Dial(l.ctx, "tcp", serviceHost+":80")) }
				for invoice := range uint64(writesEach) {
					postCharge(dial, invoice, func() {})
				}
			})
		})
		own, etcds = cpuMillis(os.Getpid())-own, cpuMillis(members...)-etcds
		writes := float64(sessions * writesEach)
		r.Note(who+": commits for each write", float64(link.Commits.Load()-commits)/writes)
		r.Note(who+": reads for each write", float64(link.Reads.Load()-reads)/writes)
		r.Note(who+": processor time of the gateway, guests and upstream for each write, ms", own/writes)
		r.Note(who+": processor time of etcd for each write, ms", etcds/writes)
		r.Note(who+": use of all processors, %", 100*(own+etcds)/took/float64(runtime.NumCPU()))
		return writes / (took / 1000)
	}
	byTurns(samples,
		func() { r.Baseline = append(r.Baseline, rate("one session", 1, 500)) },
		func() { r.Measured = append(r.Measured, rate("64 sessions", 64, 50)) })
	return []report.Result{r}
}

// newWorldOn runs one host's gateway and ledger on an external etcd.
func newWorldOn(s *scope, endpoints []string) *gatewaytest.World {
	client := must(etcd.External{Endpoints: endpoints}.Connect(s.ctx))
	s.Cleanup(func() { client.Close() })
	c := &gatewaytest.Cluster{Catalog: catalog.New(client), StoreDir: s.TempDir()}
	_, key, err := c.Catalog.Join(s.ctx, filepath.Join(s.TempDir(), "cluster.key"))
	check(err)
	c.Key, c.Store = key, must(store.Open(c.StoreDir))

	upstream := newEchoServer()
	s.Cleanup(upstream.Close)
	w := c.NewWorld(s)
	w.Upstream.Listen(80, upstream.Listener)
	w.Allow(api.EgressRule{Host: serviceHost})
	return w
}

func cpuMillis(pids ...int) (total float64) {
	for _, pid := range pids {
		used, _ := processUse(pid)
		total += used
	}
	return total
}
