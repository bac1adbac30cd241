package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"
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
					for at := int64(0); at < chunkSize; at += 4096 {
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
