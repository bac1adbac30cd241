//go:build long

package e2b

import (
	"fmt"
	"os"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongGiBMovesEachWayWithFlatMemory(t *testing.T) {
	const allowanceMiB = 64
	s := newSite(t)
	hostd := testhost.Must(procfs.NewProc(s.PID()))(t)
	peakMiB := func() uint64 { return testhost.Must(hostd.NewStatus())(t).VmHWM >> 20 }
	// This forgets the peak of the template's build, which would hide one here.
	check(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.PID()), []byte("5"), 0))
	before := peakMiB()

	run(t, s.python(t, "testdata/large_file.py"))

	after := peakMiB()
	t.Logf("hostd peaked at %d MiB, from %d", after, before)
	if after > before+allowanceMiB {
		t.Error("memory grew with the file")
	}
}
