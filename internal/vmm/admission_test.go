package vmm

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestConcurrentStartsNeverExceedALimit(t *testing.T) {
	for limits, want := range map[Limits]int{{VMs: 5}: 5, {MemoryMiB: 1024}: 8, {MemoryMiB: 1023}: 7, {}: 50} {
		h := &Host{Limits: limits}
		var starts sync.WaitGroup
		for i := range 50 {
			starts.Go(func() { _ = h.reserve(fmt.Sprint(i), Shape{VCPUs: 1, MemoryMiB: 128}) })
		}
		starts.Wait()
		if load := h.Load(); load.VMs != want || load.MemoryMiB != 128*int64(want) {
			t.Errorf("%+v: the load is %+v, want %d VMs", limits, load, want)
		}
	}
}

func TestVMThatExitedTakesNoRoom(t *testing.T) {
	h, vmm := &Host{Limits: Limits{VMs: 1}}, &process{exited: make(chan struct{})}
	h.occupy("crashing", 128, vmm)
	if h.Admit(Shape{}) == nil {
		t.Error("a full host admitted another")
	}
	close(vmm.exited)
	check(t, h.Admit(Shape{}), h.Admit(Shape{})) // the first reserved nothing
}

func TestRefusalNamesTheLimitAndItsFlag(t *testing.T) {
	for limits, words := range map[Limits][]string{
		{VCPUs: 2}:         {"4 vCPUs", "one VM 2", "--max-vcpus"},
		{MemoryMiB: 500}:   {"512 MiB", "500 MiB", "memory_mib", "--max-memory-mib"},
		{FreeMiB: 1 << 40}: {"MiB of space left", "--min-free-mib"},
	} {
		h := &Host{Limits: limits, Dir: filepath.Join(t.TempDir(), "jails")}
		err := h.reserve("refused", Shape{VCPUs: 4, MemoryMiB: 512})
		for _, word := range words {
			if !api.HasCode(err, api.CodeNoCapacity) || !strings.Contains(err.Error(), word) {
				t.Errorf("%+v: got %v, want a refusal that says %q", limits, err, word)
			}
		}
	}
}
