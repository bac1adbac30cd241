package main

import (
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// history is a family whose actions are all archived, on an etcd of its own.
type history struct {
	*gatewaytest.World
	ctx    context.Context
	family string
	count  int
	// seen is a checkpoint's marks from after the last action.
	seen catalog.Marks
	// etcdBytes is the pages of etcd's file that the actions took up.
	etcdBytes int64
}

// charge has both a declared key and an alias, which is the most that stays in etcd.
func charge(i int) (ledger.Request, *api.Response) {
	invoice := fmt.Sprint("A-", i)
	return ledger.Request{
		Method: "POST", Origin: "https://" + serviceHost, Path: "/charges", Lane: serviceHost,
		Fingerprint: []byte(invoice), Key: invoice, Alias: invoice,
	}, &api.Response{Status: 200, Body: []byte(invoice)}
}

func newHistory(l *lab, count int) *history {
	h := &history{World: gatewaytest.NewCluster(l.step).NewWorld(l.step), ctx: l.ctx, family: api.NewID("fam"), count: count}
	e, before := h.fork(nil), h.etcdInUse()
	check(e.Backfill(l.ctx, count, charge))
	h.seen, h.etcdBytes = must(e.Marks(l.ctx)), h.etcdInUse()-before
	return h
}

func (h *history) etcdInUse() int64 {
	etcd := h.Catalog.Etcd
	must(etcd.Compact(h.ctx, must(etcd.Put(h.ctx, "/bench", "")).Header.Revision, clientv3.WithCompactPhysical()))
	return must(etcd.Status(h.ctx, "")).DbSizeInUse
}

// fork starts a session on a ledger that has cached nothing.
func (h *history) fork(from catalog.Marks) *ledger.Execution {
	return h.Operator().Attach(h.Start(h.Host, h.family, from).Session)
}

var errDecided = errors.New("the write would be sent")

func stopBeforeSending(context.Context) (ledger.Wire, error) { return nil, errDecided }

func (h *history) firstDecision(invoice int) float64 {
	e := h.fork(h.seen)
	req, _ := charge(h.count + invoice)
	return timed(func() { h.wantSend(e, req) })
}

func (h *history) wantSend(e *ledger.Execution, req ledger.Request) {
	if _, err := e.Do(h.ctx, req, stopBeforeSending); !errors.Is(err, errDecided) {
		panic(fmt.Sprintf("a new write got %v", err))
	}
}

// missedCase is a first request by a fork that has seen nothing.
type missedCase struct {
	row string
	// run panics unless the ledger decides as it should.
	run func(*history, *ledger.Execution)
}

var missedCases = []missedCase{
	{"archive-early", func(h *history, e *ledger.Execution) { h.wantReplay(e, 0) }},
	{"archive-late", func(h *history, e *ledger.Execution) { h.wantReplay(e, h.count-1) }},
	{"archive-held", func(h *history, e *ledger.Execution) {
		_, err := e.Do(h.ctx, unkeyed(h.count), stopBeforeSending)
		if refusal, ok := errors.AsType[*api.Refusal](err); !ok || refusal.Code != api.RefusedHeld {
			panic(fmt.Sprintf("a write that should be held got %v", err))
		}
	}},
	{"archive-sent", func(h *history, e *ledger.Execution) {
		req := unkeyed(h.count)
		req.Origin, req.Lane = "https://mail.example.com", "mail"
		h.wantSend(e, req)
	}},
}

// unkeyed is a charge that can be matched by its content alone.
func unkeyed(i int) ledger.Request {
	req, _ := charge(i)
	req.Key, req.Alias = "", ""
	return req
}

func (h *history) wantReplay(e *ledger.Execution, i int) {
	_, want := charge(i)
	got := must(e.Do(h.ctx, unkeyed(i), stopBeforeSending))
	if got.Response == nil || string(got.Response.Body) != string(want.Body) {
		panic(fmt.Errorf("action %d was not replayed: %+v", i, got))
	}
}

func (h *history) firstMissed(c missedCase) float64 {
	e := h.fork(nil)
	defer e.Close()
	return timed(func() { c.run(h, e) })
}

func measureArchive(l *lab, samples int) []report.Result {
	short, long := newHistory(l, 1000), newHistory(l, 1_000_000)
	decision, invoice := report.Result{Row: "archive", Unit: "ms"}, 0
	byTurns(samples,
		func() { decision.Baseline = append(decision.Baseline, short.firstDecision(invoice)) },
		func() { decision.Measured = append(decision.Measured, long.firstDecision(invoice)); invoice++ })
	results := []report.Result{decision}
	for _, c := range missedCases {
		missed := report.Result{Row: c.row, Unit: "ms"}
		byTurns(samples,
			func() { missed.Baseline = append(missed.Baseline, short.firstMissed(c)) },
			func() { missed.Measured = append(missed.Measured, long.firstMissed(c)) })
		results = append(results, missed)
	}

	size := report.Result{Row: "archive-etcd", Unit: "bytes", Measured: report.Series{float64(long.etcdBytes) / float64(long.count)}}
	size.Note("in a family of 1,000, bytes", float64(short.etcdBytes)/float64(short.count))
	return append(results, size)
}
