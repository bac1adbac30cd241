//go:build long

package gateway_test

import (
	"flag"
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

var faultActions = flag.Int("fault-actions", 1_000_000, "how many actions the long fault test makes, at least")

func TestLongFaultsOverManyActions(t *testing.T) {
	const perStorm = 250
	// It runs alone, since these settings are the whole process's.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(3 << 29))
	counts := faultRun{
		storms: (*faultActions + perStorm - 1) / perStorm, effects: perStorm,
		crashEvery: 2, lull: 32, newCluster: gatewaytest.NewScratchCluster,
	}.run(t)
	for _, via := range protocols {
		if share, all := counts.of(via.event("actions")), counts.of("actions"); !t.Failed() && share < all/10 {
			t.Errorf("only %d of %d actions were over %s", share, all, via)
		}
	}
}

func TestLongDownloadIsNotBuffered(t *testing.T) {
	const size, step, allowance = 1 << 30, 64 << 20, 64 << 20
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	// It runs alone, since it measures the whole process's heap.
	w := world{gatewaytest.NewCluster(t).NewWorld(t), t}
	w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) { _, _ = io.CopyN(out, zeros{}, size) })
	before := heap()
	resp, err := w.withSecret(bearer).Client.Do(must(http.NewRequestWithContext(t.Context(), "GET", charges, nil)))
	check(err)
	defer func() { _ = resp.Body.Close() }()
	for range size / step {
		must(io.CopyN(io.Discard, resp.Body, step))
		if grown := heap() - before; grown > allowance {
			t.Fatalf("the heap grew by %d MiB", grown>>20)
		}
	}
	w.equal("bytes left over", must(io.Copy(io.Discard, resp.Body)), int64(0))
}
