//go:build long

package gateway_test

import (
	"flag"
	"io"
	"net/http"
	"runtime"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

var faultActions = flag.Int("fault-actions", 10_000, "how many actions the long fault test makes, at least")

func TestLongFaultsOverManyActions(t *testing.T) {
	const perStorm = 160
	runFaults(t, (*faultActions+perStorm-1)/perStorm, perStorm)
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
