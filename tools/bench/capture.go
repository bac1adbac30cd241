package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

func measurePause(l *lab, samples int) []report.Result {
	const dirtiedMiB = 8
	const runs = dirtiedMiB * mib / pattern.RunBytes
	g := l.guest(standard)
	pause, stored := report.Result{Row: "pause", Unit: "ms"}, report.Result{Row: "stored", Unit: "MiB"}
	vm, _ := l.restoreBare()
	s := l.fork(g, g.checkpointID)
	// Each side's first capture is not counted: it has the restore's changes, or reads the memory file.
	l.checkpoint(s)
	must(vm.Dump())
	byTurns(samples, func() {
		must(vm.Get(l.dirtying(runs)))
		pause.Baseline = append(pause.Baseline, millis(must(vm.Dump())))
	}, func() {
		l.get(s, l.dirtying(runs))
		before := l.packBytes()
		c, _ := l.timeCheckpoint(s, &pause)
		pause.Measured = append(pause.Measured, float64(c.PauseMillis))
		stored.Measured, stored.Baseline = append(stored.Measured, (l.packBytes()-before)/mib), append(stored.Baseline, dirtiedMiB)
		stored.Note("changed, MiB", float64(c.ChangedBytes)/mib)
	})
	return []report.Result{pause, stored}
}

// measureCapture times a whole checkpoint of the large guest, until it is durable.
func measureCapture(l *lab, samples int) []report.Result {
	const changedMiB = 1024
	g, r := l.guest(large), report.Result{Row: "capture", Unit: "ms"}
	s, dir := l.fork(g, g.checkpointID), l.step.TempDir()
	plain, packed := filepath.Join(dir, "plain"), filepath.Join(dir, "packed")
	file, block := must(os.Create(plain)), make([]byte, mib)
	for range changedMiB {
		pattern.Fill(block, l.seed())
		must(file.Write(block))
	}
	check(file.Sync())
	check(file.Close())
	byTurns(samples, func() {
		zstd := exec.CommandContext(l.ctx, "zstd", "-q", "-1", fmt.Sprint("-T", runtime.NumCPU()), plain, "-o", packed)
		r.Baseline = append(r.Baseline, timed(func() { check(zstd.Run()) }))
		// The baseline need not be durable. What that would add is only noted.
		written := must(os.Open(packed))
		r.Note("an fsync of the baseline's output, ms", timed(func() { check(written.Sync()) }))
		check(written.Close())
		check(os.Remove(packed))
	}, func() {
		l.get(s, fmt.Sprintf("/load?mib=%d&seed=%d", changedMiB, l.seed()))
		c, took := l.timeCheckpoint(s, &r)
		if c.ChangedBytes < changedMiB*mib {
			panic(fmt.Errorf("only %d bytes changed", c.ChangedBytes))
		}
		r.Measured = append(r.Measured, took)
	})
	l.purge(s)
	return []report.Result{r, measurePagerHeap(l)}
}

// timeCheckpoint notes the capture's stages in r.
func (l *lab) timeCheckpoint(s *api.Session, r *report.Result) (c *api.Checkpoint, took float64) {
	before := l.captureSeconds()
	took = timed(func() { c = l.checkpoint(s) })
	for stage, seconds := range l.captureSeconds() {
		r.Note(stage+", ms", 1000*(seconds-before[stage]))
	}
	return c, took
}

var captureSum = regexp.MustCompile(`cairn_stage_seconds_sum\{operation="capture",stage="(\w+)"\} (\S+)`)

// captureSeconds returns all the time that hostd has spent in each stage of a capture.
func (l *lab) captureSeconds() map[string]float64 {
	seconds := map[string]float64{}
	for _, found := range captureSum.FindAllStringSubmatch(l.hostd.Metrics(l.step), -1) {
		seconds[found[1]] = must(strconv.ParseFloat(found[2], 64))
	}
	return seconds
}

func (l *lab) storeDir() string { return filepath.Join(l.hostd.DataDir, "store") }

// packs returns the names of the store's packs, relative to the store.
func (l *lab) packs() map[string]bool {
	names := map[string]bool{}
	for _, path := range must(filepath.Glob(filepath.Join(l.storeDir(), "packs", "*.pack"))) {
		names[must(filepath.Rel(l.storeDir(), path))] = true
	}
	return names
}

func (l *lab) packBytes() (total float64) {
	for name := range l.packs() {
		total += float64(must(os.Stat(filepath.Join(l.storeDir(), name))).Size())
	}
	return total
}
