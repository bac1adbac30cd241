//go:build long

package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// peakMiB is the most memory that a running process has held.
func peakMiB(t *testing.T, pid int) (kiB int64) {
	_, field, _ := strings.Cut(string(testhost.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(t)), "VmHWM:")
	testhost.Must(fmt.Sscan(field, &kiB))(t)
	return kiB >> 10
}

func TestLongCopyOfTwoGiBKeepsMemoryFlat(t *testing.T) {
	const size, allowanceMiB = 2 << 30, 64
	c := terminal{Host: testhost.Start(t), t: t}
	c.session("big", nil)
	// Holes spare the disks. Every byte of them still crosses hostd.
	source, back := filepath.Join(t.TempDir(), "source"), filepath.Join(t.TempDir(), "back")
	file := testhost.Must(os.Create(source))(t)
	marks := []int64{0, size / 3, size - 16}
	for _, offset := range marks {
		testhost.Must(file.WriteAt(fmt.Appendf(nil, "%016d", offset), offset))(t)
	}
	// This forgets the peak of the template's build, which would hide one here.
	check(t, file.Close(), os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", c.PID()), []byte("5"), 0))
	before := peakMiB(t, c.PID())

	for _, args := range [][]string{{"cp", source, "big:/big"}, {"cp", "big:/big", back}} {
		cmd, started := c.command(args...), time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		cli, hostd := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10, peakMiB(t, c.PID())
		t.Logf("%q took %s: cairn peaked at %d MiB, and hostd at %d MiB from %d", args, time.Since(started).Round(time.Second), cli, hostd, before)
		if cli > allowanceMiB || hostd > before+allowanceMiB {
			t.Error("memory grew with the file")
		}
	}
	file = testhost.Must(os.Open(back))(t)
	defer file.Close()
	for _, offset := range marks {
		got := make([]byte, 16)
		testhost.Must(file.ReadAt(got, offset))(t)
		if string(got) != fmt.Sprintf("%016d", offset) {
			t.Errorf("at %d: got %q", offset, got)
		}
	}
}
