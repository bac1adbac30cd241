package testhost

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Doctor runs `hostd doctor` against this host, and returns all that it prints. It must exit with code.
func (h *Host) Doctor(t testing.TB, code int, flags ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), h.Bin("hostd"), append([]string{"doctor", "--vmm", VMM(), "--socket", strings.TrimPrefix(h.Endpoint, "unix://")}, flags...)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("hostd doctor %q: got %v, want the exit code %d\n%s", flags, err, code, out)
	}
	return string(out)
}

// RefusesToStart stops hostd, and returns what it prints when it fails to start with more flags.
func (h *Host) RefusesToStart(t testing.TB, flags ...string) string {
	t.Helper()
	h.Stop(syscall.SIGTERM)
	var out strings.Builder
	cmd := h.ServeCommand()
	cmd.Args, cmd.Stdout, cmd.Stderr = slices.Concat(cmd.Args, flags), &out, &out
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("hostd serve %q: got %v, want the exit code 1\n%s", flags, err, &out)
	}
	return out.String()
}
