package main

import (
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureEncryption has two hosts of its own take turns, which differ only in their stores.
func measureEncryption(l *lab, samples int) []report.Result {
	const changedMiB = 256
	l.host() // for the VMM's version, and the driver
	plain, sealed := l.beside(false), l.beside(true)
	restore, capture := report.Result{Row: "encrypted-restore", Unit: "ms"}, report.Result{Row: "encrypted-capture", Unit: "ms"}

	// The pager would keep the chunks in memory, and decrypt nothing.
	coldFork := func(side *lab, into *report.Series) func() {
		g := side.guest(standard)
		return func() {
			check(side.hostd.Shutdown())
			side.hostd.Restart(l.step)
			*into = append(*into, side.timeFork(g, g.checkpointID, nil))
		}
	}
	byTurns(samples, coldFork(plain, &restore.Baseline), coldFork(sealed, &restore.Measured))

	checkpoint := func(side *lab, into *report.Series) func() {
		g := side.guest(standard)
		s := side.fork(g, g.checkpointID)
		side.checkpoint(s) // the first has the restore's changes
		return func() {
			side.get(s, fmt.Sprintf("/load?mib=%d&seed=%d", changedMiB, side.seed()))
			*into = append(*into, timed(func() { side.checkpoint(s) }))
		}
	}
	byTurns(samples, checkpoint(plain, &capture.Baseline), checkpoint(sealed, &capture.Measured))
	plain.purgeAll()
	sealed.purgeAll()
	return []report.Result{capture, restore}
}

// beside returns a lab with another hostd, which lasts for this experiment.
func (l *lab) beside(encrypted bool) *lab {
	start := testhost.StartUnencrypted
	if encrypted {
		start = testhost.Start
	}
	h := start(l.step, "--scrub-interval", "0", "--max-memory-mib", "0")
	side := &lab{ctx: l.ctx, vmm: l.vmm, step: l.step, whole: l.step, hostd: h, guests: map[shape]*guest{}}
	if status := must(h.Client.StoreStatus(l.ctx)); status.Encrypted != encrypted {
		panic(fmt.Errorf("the store is %+v", status))
	}
	side.app = must(h.Client.UploadFile(l.ctx, testhost.Bin("bench-app"))).SHA256
	return side
}
