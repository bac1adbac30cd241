package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// patience is for steps that take seconds, or minutes on an emulated host.
const patience = 10 * time.Minute

// hostd is the demo's own daemon.
type hostd struct {
	*client.Client
	dataDir, log string
	serve        *exec.Cmd
	exited       chan struct{}
}

// command prepares a child that hears of Ctrl-C only from the demo, and that
// inherits no setting which could point it at someone's real cluster or state.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Minute
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		has := func(prefix string) bool { return strings.HasPrefix(variable, prefix) }
		return (has("CAIRN_") || has("TF_")) && !slices.ContainsFunc([]string{"CAIRN_ASSETS=", "CAIRN_FIRECRACKER=", "CAIRN_KERNEL", "TF_LOG"}, has)
	})
	return cmd
}

func startHostd(o options, dir string) (*hostd, error) {
	socket := filepath.Join(dir, "hostd.sock")
	c, err := client.New(client.Config{Endpoint: "unix://" + socket})
	if err != nil {
		return nil, err
	}
	h := &hostd{Client: c, dataDir: filepath.Join(dir, "data"), log: filepath.Join(dir, "hostd.log"), exited: make(chan struct{})}
	log, err := os.Create(h.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	h.serve = command(context.Background(), filepath.Join(o.bin, "hostd"), "serve",
		"--data-dir", h.dataDir, "--socket", socket, "--vmm", o.vmm, "--allow-private-egress", "127.0.0.0/8")
	h.serve.Stdout, h.serve.Stderr = log, log
	// One that is kept must outlive the terminal.
	h.serve.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := h.serve.Start(); err != nil {
		return nil, fmt.Errorf("%w: run `make build`", err)
	}
	go func() {
		_ = h.serve.Wait() // its log says why
		close(h.exited)
	}()
	return h, nil
}

func (h *hostd) awaitReady(ctx context.Context) (*api.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		info, err := h.Info(ctx)
		if err == nil {
			return info, nil
		}
		select {
		case <-h.exited:
			return nil, fmt.Errorf("hostd did not start (%s)", h.serve.ProcessState)
		case <-ctx.Done():
			return nil, err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (h *hostd) logTail() string {
	text, err := os.ReadFile(h.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return "  " + strings.Join(lines[max(0, len(lines)-20):], "\n  ")
}

func (h *hostd) shutDown(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	h.Close()
	// A hostd that refused to start may have made nothing to shut down.
	if _, statErr := os.Stat(h.dataDir); statErr != nil {
		_ = h.serve.Process.Signal(syscall.SIGTERM) // it has most likely exited
	} else if output, runErr := command(ctx, h.serve.Path, "shutdown", "--data-dir", h.dataDir).CombinedOutput(); runErr != nil {
		err = fmt.Errorf("hostd shutdown: %w\n%s", runErr, output)
		cancel()
	}
	select {
	case <-h.exited:
		return err
	case <-ctx.Done():
		_ = h.serve.Process.Kill() // it may have just exited
		<-h.exited
		return errors.Join(err, errors.New("hostd serve had to be killed"))
	}
}

func (h *hostd) jails() string { return filepath.Join(h.dataDir, "jails") }
