package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

const noVMM = "none"

// experiment measures one or more rows. It takes Cairn's samples and the
// baseline's by turns, and panics if it cannot.
type experiment struct {
	name string
	// on is the only driver that it runs on, if it does not run on both.
	on string
	// half divides the work between two emulated hosts, which then build no guest twice.
	half int
	// nested replaces samples in an emulated KVM host, where each costs far more. With 0 it cannot be measured there.
	samples, nested int
	run             func(l *lab, samples int) []report.Result
}

// "remote" and "live" are the last on their driver, since they move the store.
var experiments = []experiment{
	{"fork", "", 1, 20, 15, measureFork},
	{"warm", "", 1, 20, 15, measureWarm},
	{"spare", "", 1, 20, 15, measureSpare},
	{"pause", "", 1, 20, 7, measurePause},
	{"private", hostsetup.Firecracker, 1, 3, 3, measurePrivate},
	{"depth", "", 1, 15, 9, measureDepth},
	{"size", "", 2, 15, 9, measureSize},
	{"cold", "", 1, 3, 2, measureCold},
	{"capture", "", 2, 7, 2, measureCapture},
	{"encryption", "", 2, 9, 3, measureEncryption},
	{"freed", "", 2, 3, 1, measureFreed},
	{"points", "", 2, 5, 0, measurePoints}, // on one emulated processor, a point outlasts its interval
	{"fanout", "", 2, 2, 2, measureFanOut},
	{"remote", "", 1, 3, 3, measureRemote},
	{"live", "", 1, 3, 2, measureLive},
	{"pager", noVMM, 1, 15, 1, measurePager},
	{"write", noVMM, 1, 2000, 100, measureWrite},
	{"writers", noVMM, 1, 5, 1, measureWriters},
	{"proposals", noVMM, 1, 1000, 50, measureProposals},
	{"archive", noVMM, 1, 200, 20, measureArchive},
	{"stream", noVMM, 1, 21, 1, measureStream},
	{"cluster", noVMM, 1, 200, 20, measureCluster},
	{"heap", noVMM, 1, 1, 1, measureHeap},
}

func choose(vmm, only string) (chosen []experiment, _ error) {
	if !slices.Contains([]string{hostsetup.QEMU, hostsetup.Firecracker, noVMM}, vmm) {
		return nil, fmt.Errorf("-vmm %q is unknown: use qemu, firecracker or none", vmm)
	}
	wanted := strings.FieldsFunc(only, func(r rune) bool { return r == ',' || r == ' ' })
	var names []string
	for _, e := range experiments {
		names = append(names, e.name)
		if (len(wanted) == 0 || slices.Contains(wanted, e.name)) && (e.on == vmm || e.on == "" && vmm != noVMM) {
			chosen = append(chosen, e)
		}
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no experiment %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// run goes on after an experiment fails, and reports every failure at the end.
func run(ctx context.Context, vmm, only string, half, samples int) error {
	chosen, err := choose(vmm, only)
	if err != nil {
		return err
	}
	if samples < 0 {
		return fmt.Errorf("-samples %d is negative", samples)
	}
	hardware := must(bare.Hardware())
	machine, nested := hardware.String(), hardware.Emulated
	l := newLab(ctx, vmm)
	var failures []error
	for _, e := range chosen {
		if half != 0 && half != e.half {
			continue
		}
		if nested {
			e.samples = e.nested
		}
		if e.samples == 0 {
			fmt.Fprintf(os.Stderr, "%-12s %-8s cannot be measured in an emulated host\n", vmm, e.name)
			continue
		}
		began := time.Now()
		err := l.try(func() {
			for _, r := range e.run(l, cmp.Or(samples, e.samples)) {
				r.Emulated, r.Host, r.TakenAt = nested || vmm == hostsetup.QEMU, machine, began.UTC()
				if vmm != noVMM {
					r.VMM, r.Host = vmm, machine+", "+l.versions
				}
				check(json.NewEncoder(os.Stdout).Encode(r))
			}
		})
		if ctx.Err() != nil {
			failures = append(failures, context.Cause(ctx))
			break
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", e.name, err))
		}
		fmt.Fprintf(os.Stderr, "%-12s %-8s %4.0f s  %v\n", vmm, e.name, time.Since(began).Seconds(), cmp.Or(err, errors.New("measured")))
	}
	return errors.Join(append(failures, l.close(len(failures) > 0))...)
}
