//go:build long

package commands

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func (c terminal) holdsBareSnapshot() bool {
	_, err := os.Stat(filepath.Join(c.DataDir, "bare"))
	return err == nil
}

func (c terminal) expectBenchLeftNothing() {
	c.t.Helper()
	if left := c.benchObjects(); len(left) > 0 {
		c.t.Errorf("bench left %q", left)
	}
	testhost.Eventually(c.t, "the bare VMM's files are gone", func() bool { return !c.holdsBareSnapshot() })
	c.AwaitNoVMs(c.t)
}

func TestLongBenchComparesForksWithTheBareVMM(t *testing.T) {
	type ratio struct {
		Fork, Bare benchMeasure
		Ratio      float64
	}
	var report struct {
		VMMVersion string `json:"vmm_version"`
		Hardware   struct {
			Processor, Kernel string
			Cores             int
		}
		Bare struct {
			Unpooled, Pooled ratio
			WaitingVMBytes   int64 `json:"waiting_vm_bytes"`
		} `json:"bare_vmm"`
	}
	c := newTerminal(t)
	out := c.expect(0, "--json bench --samples 2")
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	for stage, r := range map[string]ratio{"load": report.Bare.Unpooled, "pool": report.Bare.Pooled} {
		staged := slices.ContainsFunc(r.Fork.Stages, func(s struct{ Name string }) bool { return s.Name == stage })
		if !staged || r.Fork.Samples != 2 || r.Bare.P50 <= 0 || r.Ratio != r.Fork.P50/r.Bare.P50 {
			t.Errorf("got %+v, want two forks with a stage %q, and their ratio to the bare VMM:\n%s", r, stage, out)
		}
	}
	if h := report.Hardware; report.Bare.WaitingVMBytes < 1<<20 || h.Processor == "" || h.Kernel == "" || h.Cores == 0 || report.VMMVersion == "" {
		t.Errorf("the pool's memory or the machine is missing:\n%s", out)
	}
	c.expectBenchLeftNothing()
}

func TestLongBenchPrintsTheRatiosAfterATemplatesTimes(t *testing.T) {
	c := newTerminal(t)
	t.Log(c.expect(0, "bench --samples 1 --builds 0 --template "+c.Builtin(t).Name,
		"warm restoration", "with no pool", "from a pool", "Each VM in a pool holds", " cores, "))
	c.expectBenchLeftNothing()
}

func TestLongBenchRemovesItsPoolWhenInterrupted(t *testing.T) {
	c := newTerminal(t)
	cmd := c.command("bench", "--samples", "2")
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	hasPool := func() bool {
		return slices.ContainsFunc(testhost.Must(c.Client.Checkpoints.List(t.Context()))(t), func(k api.Checkpoint) bool {
			return strings.HasPrefix(k.Name, "bench-") && k.Warm > 0
		})
	}
	// Two guests boot first, which on a busy machine outlasts Eventually.
	for !hasPool() {
		select {
		case err := <-ended:
			t.Fatalf("bench ended before it had a pool: %v", err)
		case <-time.After(250 * time.Millisecond):
		}
	}
	if _, err := c.Client.HoldBare(t.Context()); !api.HasCode(err, api.CodeInUse) || !c.holdsBareSnapshot() {
		t.Errorf("a second benchmark got %v, and should have been refused with the first's files left", err)
	}
	_, _ = cmd.Process.Signal(os.Interrupt), <-ended // the exit code tells
	if code := cmd.ProcessState.ExitCode(); code != 130 {
		t.Errorf("exit code %d, want 130", code)
	}
	c.expectBenchLeftNothing()
	if _, err := c.Client.RestoreBare(t.Context()); !api.HasCode(err, api.CodeWrongState) {
		t.Errorf("a restore with no snapshot gave %v", err)
	}
}
