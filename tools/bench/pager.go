package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager/pagertest"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measurePager reads several times what the pager's cache holds, so every chunk
// comes from a pack.
func measurePager(l *lab, samples int) (results []report.Result) {
	data := make([]byte, 512*mib)
	pattern.Fill(data, l.seed())
	client, chunks := pagertest.Start(l.step)
	image := must(chunks.Put(l.ctx, bytes.NewReader(data)))
	mount := startBareFUSE(l.step, data)
	unix.Sync()

	for _, c := range []struct {
		row  string
		kind pager.Kind
		file string
	}{{"pager-memory", pager.Shared, bareCached}, {"pager-disk", pager.Disk, bareDirect}} {
		r := report.Result{Row: c.row, Unit: "MiB/s"}
		path := must(client.Open(l.ctx, pager.Spec{ID: c.row, Kind: c.kind, Base: image}))
		byTurns(samples,
			func() { r.Baseline = append(r.Baseline, readRate(filepath.Join(mount, c.file), data)) },
			func() { r.Measured = append(r.Measured, readRate(path, data)) })
		results = append(results, r)
	}
	return results
}

// readRate reads a whole file, none of it from the kernel's cache, and checks a page of each block.
func readRate(path string, want []byte) float64 {
	file, block := must(os.Open(path)), make([]byte, mib)
	defer file.Close()
	check(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	took := timed(func() {
		for rest := want; len(rest) > 0; rest = rest[mib:] {
			must(io.ReadFull(file, block))
			if !bytes.Equal(block[mib-4096:], rest[mib-4096:mib]) {
				panic(errors.New(path + " has the wrong content"))
			}
		}
	})
	return float64(len(want)) / mib / (took / 1000)
}
