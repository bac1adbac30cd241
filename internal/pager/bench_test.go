package pager

import (
	"cmp"
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func succeed(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	succeed(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkVolume is for profiles of the pager's own work, without the kernel's. It writes 1 GiB
// to a volume, commits it and reads it back, and reports the CPU time of each step.
func BenchmarkVolume(b *testing.B) {
	const size, piece = 1 << 30, 1 << 20
	data := make([]byte, size)
	pattern.Fill(data, 1)
	spent := map[string]float64{}
	step := func(name string, do func()) {
		before := cpuSeconds(b)
		do()
		spent[name] += cpuSeconds(b) - before
	}
	for b.Loop() {
		chunks, err := store.Open(b.TempDir())
		succeed(b, err)
		t := &table{disksDir: b.TempDir(), source: chunks, log: slog.Default()}
		v, err := t.newVolume(Spec{Kind: Memory, Base: store.Zero(size)}, nil)
		succeed(b, err)
		step("write", func() {
			for at := int64(0); at < size; at += piece {
				succeed(b, v.write(data[at:][:piece], at, caller{}))
			}
		})
		var done Committed
		step("commit", func() {
			layer, sealErr := v.seal()
			done, err = v.commit(b.Context(), layer)
			succeed(b, cmp.Or(sealErr, err))
		})
		v.close()
		v, err = t.newVolume(Spec{Kind: Shared, Base: done.Image}, nil)
		succeed(b, err)
		step("read", func() {
			for at, buf := int64(0), make([]byte, readAhead); at < size; at += readAhead {
				succeed(b, v.read(buf, at, caller{}))
			}
		})
	}
	for name, seconds := range spent {
		b.ReportMetric(seconds/float64(b.N), name+"-cpu-s")
	}
}
