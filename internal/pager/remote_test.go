package pager_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager/pagertest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// BenchmarkRemoteReads reads through a new pager, with no cache, from a store 20 ms away.
// It makes a restore's 400 faults with and without their prefetch, and reads 32 MiB in order.
func BenchmarkRemoteReads(b *testing.B) {
	const size, fault, faults, scanned = 256 * mib, 64 << 10, 400, 32 * mib
	server := s3test.Start(b)
	link := server.Link(b)
	newPager := func() *rig {
		return &rig{t: b, Process: pagertest.StartOn(b, b.TempDir(), store.Config{
			Location: s3test.Location("bench"), CacheDir: b.TempDir(),
			S3: store.S3Config{Endpoint: link.Endpoint, Region: s3test.Region, CredentialsFile: server.CredentialsFile()},
		})}
	}
	data := make([]byte, size)
	pattern.Fill(data, 1)
	base := newPager().put(data)
	link.Delay(20 * time.Millisecond)

	// A guest's faults cluster.
	var touched, scan []pager.Range
	source := rand.New(rand.NewPCG(1, 1))
	for range faults {
		touched = append(touched, pager.Range{Offset: source.Int64N(size/(4*mib))*4*mib + source.Int64N(16)*fault, Length: fault})
	}
	for at := int64(0); at < scanned; at += fault {
		scan = append(scan, pager.Range{Offset: at, Length: fault})
	}
	read := func(ranges, prefetch []pager.Range) (seconds, requests float64) {
		r := newPager()
		before, start := link.Requests.Load(), time.Now()
		f := r.open("disk", pager.Disk, base, prefetch...)
		for _, at := range ranges {
			wantContent(b, f, int(at.Offset), data[at.Offset:][:at.Length])
		}
		return time.Since(start).Seconds(), float64(link.Requests.Load() - before)
	}
	for b.Loop() {
		without, _ := read(touched, nil)
		with, requests := read(touched, touched)
		scanning, _ := read(scan, nil)
		b.ReportMetric(without/with, "without/with")
		b.ReportMetric(with, "s-with")
		b.ReportMetric(requests, "requests-with")
		b.ReportMetric(scanned/mib/scanning, "MiB/s-in-order")
	}
}
