//go:build long

package python

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongAGiBMovesEachWayWithFlatMemory(t *testing.T) {
	const size, allowanceMiB = 1 << 30, 64
	h := testhost.StartWith(t, testhost.Builtin)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	dir := t.TempDir()
	source := testhost.Must(os.Create(filepath.Join(dir, "source")))(t)
	// Holes spare the disks. Every byte of them still crosses Python and hostd.
	for offset := int64(size - 16); offset > 0; offset -= 10_000_019 {
		testhost.Must(source.WriteAt(fmt.Appendf(nil, "%016d", offset), offset))(t)
	}
	// The second forgets hostd's peak so far, which would hide one here.
	if err := errors.Join(source.Close(), os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", h.PID()), []byte("5"), 0)); err != nil {
		t.Fatal(err)
	}
	process := testhost.Must(procfs.NewProc(h.PID()))(t)
	peakMiB := func() int { return int(testhost.Must(process.NewStatus())(t).VmHWM >> 20) }
	before := peakMiB()

	out := Run(t, Command(t, h, Interpreter(t), Wheel(t), "testdata/move_file.py", s.ID, source.Name(), filepath.Join(dir, "back")))
	python, hostd := testhost.Must(strconv.Atoi(strings.TrimSpace(out)))(t), peakMiB()-before
	t.Logf("Python grew by %d MiB, and hostd by %d MiB", python, hostd)
	if python > allowanceMiB || hostd > allowanceMiB {
		t.Error("memory grew with the file")
	}
}
