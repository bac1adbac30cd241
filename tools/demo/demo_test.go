package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/mailbox"
	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/service"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// watcher collects the demo's output, and calls then when a text appears.
type watcher struct {
	output bytes.Buffer
	text   string
	then   func()
}

func (w *watcher) Write(p []byte) (int, error) {
	if w.then != nil && bytes.Contains(p, []byte(w.text)) {
		w.then()
	}
	return w.output.Write(p)
}

func demoOptions() options {
	return options{bin: filepath.Dir(testhost.Bin("hostd")), example: "../../examples/quickstart", vmm: testhost.VMM()}
}

func wantCleanedUp(t *testing.T, output string) {
	t.Helper()
	dir := regexp.MustCompile(`Starting hostd in (.*)`).FindStringSubmatch(output)
	if dir == nil || !strings.Contains(output, "ok      Nothing at all is left") {
		t.Fatalf("the demo did not clean up:\n%s", output)
	}
	if _, err := os.Stat(dir[1]); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%s remains: %v", dir[1], err)
	}
}

func TestTheQuickstartKeepsEveryClaim(t *testing.T) {
	t.Parallel()
	var output bytes.Buffer
	if err := run(t.Context(), demoOptions(), &output); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	for _, want := range []string{
		`3 of 3 forks hold`, `4 guests gave 4 session IDs`, `it lists 1;`, `it holds 1; 4 of 4 guests sent`, `of 256 MiB of memory`,
		`ok +A second plan is empty`, `ok +Destroy left no VM behind`,
		`Cold creation +[1-9]`, `Warm restoration +\d`, `First useful response +\d`,
	} {
		if !regexp.MustCompile(want).Match(output.Bytes()) {
			t.Errorf("the output lacks %q:\n%s", want, &output)
		}
	}
	wantCleanedUp(t, output.String())
}

func TestAnInterruptedDemoFailsAndCleansUp(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w := &watcher{text: "cairn_session.agent: Creation complete", then: interrupt}
	if err := run(ctx, demoOptions(), w); err == nil || err.Error() != "interrupted" {
		t.Errorf("got %v, want only the interrupt", err)
	}
	wantCleanedUp(t, w.output.String())
}

func TestEachClaimFailsOnContraryEvidence(t *testing.T) {
	sound := func() *observations {
		charge := service.Charge{ID: "ch_1"}
		guest := func(name string) answer {
			return answer{Thought: "0123456789abcdef", Receipt: charge, Email: "msg_1", Replayed: name != "agent", Host: name, Identity: api.Identity{SessionID: name, ExecutionID: name}}
		}
		return &observations{
			agent: guest("agent"), forks: []answer{guest("fork")}, charges: []service.Charge{charge}, messages: []mailbox.Message{{ID: "msg_1"}},
			stats: []api.SessionStats{{MemoryBytes: 10, MemoryReadBytes: 1, DiskBytes: 10}},
		}
	}
	for _, c := range []struct {
		fails string
		spoil func(*observations)
	}{
		{"", func(*observations) {}},
		{"The memory survived", func(o *observations) { o.forks[0].Thought = "none" }},
		{"The memory survived", func(o *observations) { o.agent.Thought, o.forks[0].Thought = "none", "none" }},
		{"The identities differ", func(o *observations) { o.forks[0].Host = "agent" }},
		{"The service counted one charge", func(o *observations) { o.charges = append(o.charges, service.Charge{}) }},
		{"The service counted one charge", func(o *observations) { o.forks[0].Receipt.ID = "" }},
		{"The mail server got one email", func(o *observations) { o.messages = append(o.messages, mailbox.Message{}) }},
		{"The mail server got one email", func(o *observations) { o.messages = nil }},
		{"The mail server got one email", func(o *observations) { o.forks[0].Email = "" }},
		{"Each fork read only part of the snapshot", func(o *observations) { o.stats[0].MemoryReadBytes = 10 }},
	} {
		o, r := sound(), &report{out: io.Discard}
		c.spoil(o)
		o.judge(r)
		if strings.Join(r.failed, ";") != c.fails || (r.err() == nil) != (c.fails == "") {
			t.Errorf("failed %q, want %q", r.failed, c.fails)
		}
	}
}

func TestTheSurveyFindsWhatIsLeft(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "with space")
	if err := errors.Join(os.Mkdir(dir, 0o700), syscall.Mount("tmpfs", dir, "tmpfs", 0, "")); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }()
	stray := exec.Command("sleep", "1000")
	stray.Dir, stray.SysProcAttr = dir, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := stray.Start(); err != nil {
		t.Fatal(err)
	}
	found, err := survey(dir, dir, dir)
	_ = stray.Process.Kill()
	_ = stray.Wait()
	if err != nil || found.counts() != "1 processes, 1 mounts, 1 network namespaces, 0 cgroups" {
		t.Errorf("found %s, %v", found, err)
	}
}
