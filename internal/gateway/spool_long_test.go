//go:build long

package gateway_test

import (
	"net/http"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

// peakHeap measures the whole process's live heap, over and over, while run runs.
func peakHeap(run func()) (peak int64) {
	var watching sync.WaitGroup
	done := make(chan struct{})
	watching.Go(func() {
		for over := false; !over; {
			select {
			case <-done:
				over = true
			case <-time.After(200 * time.Millisecond):
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, int64(stats.HeapAlloc))
		}
	})
	defer watching.Wait()
	defer close(done)
	run()
	return
}

func TestLongUploadIsNotBuffered(t *testing.T) {
	// A body of unknown length begins in memory, where it doubles up to 32 MiB and then grows by a byte.
	const size, declaredAllowance, undeclaredAllowance = 1 << 30, 32 << 20, 128 << 20
	// It runs alone, since it measures the whole process's heap.
	w := world{gatewaytest.NewCluster(t).NewWorld(t), t}
	arrived, g := w.sink(http.StatusOK), w.withAWSKey(pay, api.Credential{AllowPlaintext: true})
	before, sum := g.Checkpoint(), must(checksum(noise(1, size)))
	send := func(length, allowance int64, want string) {
		idle := peakHeap(func() {})
		grown := peakHeap(func() {
			w.equal("what upstream got", w.expect(w.upload(g, noise(1, size), length, staleSignature("lambda")...), want).body, sum)
		}) - idle
		t.Logf("with a length of %d, the heap grew by %d KiB", length, grown>>10)
		w.equal("the heap stayed within its allowance", grown <= allowance, true)
		w.awaitSpooled(0)
	}
	send(size, declaredAllowance, genuine)
	g = g.Restore(before)
	send(undeclared, undeclaredAllowance, replayed)
	w.equal("effects", arrived.Load(), int64(1))
}
