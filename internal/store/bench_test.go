package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
)

// BenchmarkChunkSize stores 1 GiB that compresses 2:1, then dirties 8 MiB of it in
// scattered runs. It reports the CPU time of the first step, which a busy machine
// disturbs less than elapsed time, and the MiB stored by the second.
func BenchmarkChunkSize(b *testing.B) {
	const size, dirtied = 1 << 30, 8 * mib
	data := compressible(1, size)
	for _, chunkSize := range []int64{4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10} {
		b.Run(fmt.Sprintf("%dKiB", chunkSize>>10), func(b *testing.B) {
			var (
				s    *Store
				base Image
			)
			b.SetBytes(size)
			before := userTime(b)
			for b.Loop() {
				s = open(b, b.TempDir())
				s.chunkSize = chunkSize
				base = put(b, s, data)
			}
			b.ReportMetric((userTime(b)-before).Seconds()/float64(b.N), "user-s/GiB")
			for _, run := range []int64{4 << 10, 64 << 10} {
				source := rand.New(rand.NewPCG(1, uint64(run)))
				pages, chunks := map[int64]bool{}, map[int64]bool{}
				for len(pages) < dirtied/4096 {
					start := source.Int64N((size-run)/4096) * 4096
					for at := start; at < start+run; at += 4096 {
						pages[at], chunks[at/chunkSize] = true, true
					}
				}
				done, err := s.Update(b.Context(), base, slices.Sorted(maps.Keys(chunks)), func(p []byte, offset int64) error {
					copy(p, data[offset:])
					for at := int64(0); at < int64(len(p)); at += 4096 {
						if pages[offset+at] {
							copy(p[at:], compressible(uint64((offset+at)/4096+run), 4096))
						}
					}
					return nil
				})
				check(b, err)
				b.ReportMetric(float64(done.StoredBytes)/mib, fmt.Sprintf("MiB/%dKiB-runs", run>>10))
			}
		})
	}
}

func userTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}

// BenchmarkCapture stores 1 GiB from a file, beside `zstd -1` on as many cores. It reports the
// ratio of their elapsed times, and of their CPU times, which a busy machine disturbs less.
func BenchmarkCapture(b *testing.B) {
	const size = 1 << 30
	dir, block := b.TempDir(), make([]byte, mib)
	plain, err := os.Create(dir + "/plain")
	check(b, err)
	defer plain.Close()
	var chunks []int64
	for i := range uint64(size / mib) {
		pattern.Fill(block, i)
		_, err := plain.Write(block)
		check(b, err)
	}
	check(b, plain.Sync())
	for i := range int64(size / ChunkSize) {
		chunks = append(chunks, i)
	}
	var ours, theirs, ourCPU, theirCPU time.Duration
	for b.Loop() {
		zstd, start := exec.Command("zstd", "-q", "-1", fmt.Sprint("-T", runtime.GOMAXPROCS(0)), plain.Name(), "-o", dir+"/packed"), time.Now()
		check(b, zstd.Run())
		theirs, theirCPU = theirs+time.Since(start), theirCPU+zstd.ProcessState.UserTime()+zstd.ProcessState.SystemTime()
		check(b, os.Remove(dir+"/packed"))

		s, start, before := open(b, dir+"/store"), time.Now(), cpuTime(b)
		_, err := s.Update(b.Context(), Zero(size), chunks, func(p []byte, offset int64) error {
			_, err := plain.ReadAt(p, offset)
			return err
		})
		ours, ourCPU = ours+time.Since(start), ourCPU+cpuTime(b)-before
		check(b, errors.Join(err, os.RemoveAll(dir+"/store")))
	}
	b.ReportMetric(ourCPU.Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(ours.Seconds()/theirs.Seconds(), "time/zstd")
	b.ReportMetric(ourCPU.Seconds()/theirCPU.Seconds(), "cpu/zstd")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A distantBackend is 20 ms away, behind a link that its reads share. It only
// sleeps, so a busy machine disturbs it little.
type distantBackend struct {
	backend
	mu        sync.Mutex
	busyUntil time.Time
}

const distantRate = 25 * mib

func (d *distantBackend) readAt(ctx context.Context, name string, p []byte, offset int64) error {
	time.Sleep(20 * time.Millisecond)
	for piece := range slices.Chunk(p, 32<<10) {
		d.mu.Lock()
		if idle := time.Now().Add(-5 * time.Millisecond); d.busyUntil.Before(idle) {
			d.busyUntil = idle
		}
		d.busyUntil = d.busyUntil.Add(time.Duration(len(piece)) * time.Second / distantRate)
		due := d.busyUntil
		d.mu.Unlock()
		time.Sleep(time.Until(due))
	}
	return d.backend.readAt(ctx, name, p, offset)
}

// BenchmarkSlowRestore replays a restore from a distant store, against the time to fetch all of
// the image first. The guest makes 400 faults, works for a millisecond after each, and strays
// from its working set at one in fifty.
func BenchmarkSlowRestore(b *testing.B) {
	const size, faults, perFault, work = 320 * mib, 400, 4, time.Millisecond
	data, local := make([]byte, size), open(b, b.TempDir())
	pattern.Fill(data, 1)
	im, source := put(b, local, data), rand.New(rand.NewPCG(1, 1))
	var touched, learnt []int64
	for i := range faults {
		first := source.Int64N(40)*8*fanout + source.Int64N(fanout/perFault)*perFault
		touched = append(touched, first)
		if i%50 != 49 {
			learnt = append(learnt, first, first+1, first+2, first+3)
		}
	}
	for b.Loop() {
		s := reopen(b, local)
		s.backend, s.remote = &distantBackend{backend: s.backend}, true
		go func() { _ = s.Prefetch(b.Context(), im, learnt, func(int64) {}) }()
		for _, first := range touched {
			_, err := s.Chunks(b.Context(), im, first, perFault)
			check(b, err)
			time.Sleep(work)
		}
	}
	whole := float64(storeSize(b, local))/distantRate + (faults * work).Seconds()
	b.ReportMetric(whole/(b.Elapsed().Seconds()/float64(b.N)), "whole/lazy")
}
