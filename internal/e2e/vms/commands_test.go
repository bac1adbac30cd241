package vms

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestCommandCarriesBinaryStreamsAndItsExitCode(t *testing.T) {
	h, s := session(t)
	input := make([]byte, 1<<20) // more than the agent buffers
	pattern.Fill(input, 1)
	var stdout, stderr bytes.Buffer
	code := testhost.Must(h.Client.Run(t.Context(), s.ID,
		api.CommandCreate{Command: []string{"sh", "-c", `cat; printf %s "$1 $X $PWD" >&2; exit 7`, "sh", "$(id) *"}, Env: map[string]string{"X": "a;b"}, Dir: "/tmp"},
		client.Stdio{In: bytes.NewReader(input), Out: &stdout, Err: &stderr}))(t)
	equal(t, "exit code", code, 7)
	equal(t, "standard error", stderr.String(), "$(id) * a;b /tmp")
	if !bytes.Equal(stdout.Bytes(), input) {
		t.Errorf("%d bytes went in, and %d different ones came out", len(input), stdout.Len())
	}

	_, code = h.Try(t, s, "kill -KILL $$")
	equal(t, "exit code after a signal", code, 128+9)
	equal(t, "a command that leaves a child behind", h.Sh(t, s, "sleep 9999 & echo done"), "done")
	_, err := h.Client.Run(t.Context(), s.ID, api.CommandCreate{Command: []string{"no-such-program"}}, client.Stdio{})
	refused(t, err, api.CodeCannotRun, "no-such-program")
}

func TestCommandsCarryOnThroughCheckpoints(t *testing.T) {
	h, s := session(t)
	stdin, typed := io.Pipe()
	var echoed strings.Builder
	ended := make(chan error, 1)
	go func() {
		_, err := h.Client.Run(t.Context(), s.ID, api.CommandCreate{Command: []string{"cat"}}, client.Stdio{In: stdin, Out: &echoed})
		ended <- err
	}()
	testhost.Must(io.WriteString(typed, "before "))(t)

	// Starting a process in a frozen cgroup would hang the agent.
	captured := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 4 && err == nil; i++ {
			_, err = h.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{SessionID: s.ID})
		}
		captured <- err
	}()
	for len(captured) == 0 {
		equal(t, "a command beside a capture", h.Sh(t, s, "echo ran"), "ran")
	}
	testhost.Must(io.WriteString(typed, "after"))(t)
	typed.Close()
	for _, err := range []error{<-captured, <-ended} {
		if err != nil {
			t.Fatal(err)
		}
	}
	equal(t, "the long command's output", echoed.String(), "before after")
}

func TestACommandInheritsNoneOfTheAgentsTuning(t *testing.T) {
	h, s := session(t)
	equal(t, "its timer slack and GODEBUG", h.Sh(t, s, `echo $(cat /proc/self/timerslack_ns) "[$GODEBUG]"`), "50000 []")
}
