// Package pagertest runs a real pager for tests.
//
// The pager is a second copy of the test binary, which importing this package
// arranges. A Go process that maps a file it serves itself can deadlock.
package pagertest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	childName = "cairn-pagertest"
	patience  = 5 * time.Minute
)

func init() {
	if len(os.Args) != 3 || os.Args[0] != childName {
		return
	}
	// Standard input closes however the test ends, so no mount is left behind.
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	config := pager.Config{Dir: os.Args[1]}
	err := json.Unmarshal([]byte(os.Args[2]), &config.Store)
	if err == nil {
		err = pager.Serve(ctx, config)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Start runs a pager on temporary directories until the test ends.
func Start(t testing.TB) (*pager.Client, *store.Store) {
	t.Helper()
	root := t.TempDir()
	p := StartIn(t, filepath.Join(root, "pager"), filepath.Join(root, "store"))
	return p.Client, p.Store
}

// A Process is a running pager.
type Process struct {
	Client *pager.Client
	Store  *store.Store // the test's own handle on the pager's store
	PID    int

	cmd    *exec.Cmd
	exited chan struct{}
	killed bool
}

// StartIn runs a pager on the given directories until the test ends. Its log is shown if the test fails.
func StartIn(t testing.TB, dir, storeDir string) *Process {
	t.Helper()
	return StartOn(t, dir, store.Config{Location: storeDir})
}

// StartOn is StartIn for any store. Its credentials must be in a file.
func StartOn(t testing.TB, dir string, config store.Config) *Process {
	t.Helper()
	chunks, err := config.OpenUnchecked(t.Context())
	check(t, err)
	settings, err := json.Marshal(config)
	check(t, err)
	logPath := filepath.Join(t.TempDir(), "pager.log")
	log, err := os.Create(logPath)
	check(t, err)
	defer log.Close()

	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{childName, dir, string(settings)}, Stderr: log}
	stdin, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	p := &Process{Client: pager.NewClient(dir), Store: chunks, PID: cmd.Process.Pid, cmd: cmd, exited: make(chan struct{})}
	var exitErr error
	go func() {
		defer close(p.exited)
		exitErr = cmd.Wait()
	}()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := p.Client.Shutdown(ctx); err != nil {
			t.Errorf("shut the pager down: %v", err)
			p.Kill()
		}
		stdin.Close()
		<-p.exited
		chunks.Close()
		if exitErr != nil && !p.killed {
			t.Errorf("the pager failed: %v", exitErr)
		}
		if text, _ := os.ReadFile(logPath); t.Failed() {
			t.Logf("the pager's log:\n%s", text)
		}
	})

	for deadline := time.After(patience); p.Client.Ping(context.Background()) != nil; {
		select {
		case <-p.exited:
			t.Fatal("the pager exited before it served")
		case <-deadline:
			t.Fatal("the pager did not start serving")
		case <-time.After(2 * time.Millisecond):
		}
	}
	return p
}

// Kill ends the pager with SIGKILL, which leaves its mount behind, and waits for it to exit.
func (p *Process) Kill() {
	p.killed = true
	_ = p.cmd.Process.Kill() // it may have exited already
	<-p.exited
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("start a pager: %v", err)
	}
}
