//go:build !race

package pager_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// wantPeak checks the most memory that the pager has allocated, which Go never unmaps.
// The race detector would multiply it.
func (r *rig) wantPeak(limitMiB int) {
	r.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.PID))
	check(r.t, err)
	_, peak, _ := strings.Cut(string(status), "VmData:")
	var kib int
	_, err = fmt.Sscan(peak, &kib)
	check(r.t, err)
	r.t.Logf("the pager peaked at %d MiB", kib>>10)
	if kib>>10 > limitMiB {
		r.t.Errorf("that is over %d MiB", limitMiB)
	}
}

func TestWriteBackTakesBoundedMemory(t *testing.T) {
	const size = 32 * mib
	r := newRig(t)
	var files []*os.File
	for i := range 4 {
		f := r.open(fmt.Sprint("memory", i), pager.Memory, store.Zero(size))
		// Pages that are not neighbours each make a request.
		for memory, at := mapFile(t, f, size, unix.MAP_SHARED), 0; at < size; at += 2 * page {
			memory[at] = 1
		}
		files = append(files, f)
	}
	var guests errgroup.Group
	for _, f := range files {
		guests.Go(f.Sync)
	}
	check(t, guests.Wait())
	r.wantPeak(288)
}

func TestManyCommitsTakeBoundedMemory(t *testing.T) {
	const size, volumes = 10 * mib, 32
	t.Setenv("GOMAXPROCS", "2") // a commit has workers for each core
	r, data := newRig(t), make([]byte, size)
	layers := map[string]pager.Layer{}
	for i := range volumes {
		id := fmt.Sprint("diff", i)
		pattern.Fill(data, uint64(i))
		write(t, r.open(id, pager.Diff, store.Zero(size)), data, 0)
		layers[id] = r.seal(id)
	}
	var captures errgroup.Group
	for id, layer := range layers {
		captures.Go(func() error {
			_, err := r.Client.Commit(t.Context(), id, layer)
			return err
		})
	}
	check(t, captures.Wait())
	r.wantPeak(512)
}
