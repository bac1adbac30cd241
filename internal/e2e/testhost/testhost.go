// Package testhost runs the real hostd, with real VMs, for tests.
//
// It needs root, and the programs that `make test` builds: in $CAIRN_TEST_BIN,
// or else in the checkout's bin/. $CAIRN_TEST_VMM picks the driver, and is qemu
// by default.
package testhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// Host is one data directory, and the hostd that serves it.
type Host struct {
	Endpoint string
	DataDir  string
	Client   *client.Client
	// Flags and Env are added to each start of hostd.
	Flags, Env []string
	// Programs is the directory that hostd is started from, if not that of Bin.
	Programs string

	dir       string
	pooled    bool
	serve     *exec.Cmd
	exited    chan struct{}
	lifeline  io.Closer
	undertake *exec.Cmd
	templates sync.Map // name to func() (*api.Template, error)
	specTurns sync.Map // name to *sync.Mutex
}

// VMM is the driver under test.
func VMM() string { return cmp.Or(os.Getenv("CAIRN_TEST_VMM"), "qemu") }

// Bin returns the path of one of the programs that this host runs.
func (h *Host) Bin(name string) string { return filepath.Join(cmp.Or(h.Programs, Bin("")), name) }

// Bin returns the path of one of the built programs.
func Bin(name string) string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(cmp.Or(os.Getenv("CAIRN_TEST_BIN"), filepath.Join(source, "../../../../bin")), name)
}

// Start gives a test a hostd of its own. Guests may reach loopback, where their
// policy says so. When the test ends, it fails if anything is left running, or
// if the race detector has reported anything.
func Start(t testing.TB, flags ...string) *Host {
	t.Helper()
	h := New(t, flags...)
	h.Restart(t)
	return h
}

// New is Start without the start, which is left to Restart.
func New(t testing.TB, flags ...string) *Host {
	t.Helper()
	h, err := prepare(flags)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.Log())
		}
		if err := h.close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

var (
	inMain     bool
	shared     *Host
	sharedSeed *Seed
	startShare = sync.OnceValue(func() (err error) {
		if shared, err = prepare(nil); err != nil {
			return err
		}
		if sharedSeed != nil {
			if err := shared.plant(*sharedSeed); err != nil {
				return err
			}
		}
		return shared.startServe()
	})
)

// Shared returns one hostd for all of a package's tests, which must not stop
// it. The package's TestMain must call Main.
func Shared(t testing.TB) *Host {
	t.Helper()
	if !inMain {
		t.Fatal("testhost.Shared needs: func TestMain(m *testing.M) { testhost.Main(m) }")
	}
	if err := startShare(); err != nil {
		t.Fatal(err)
	}
	return shared
}

// Main runs a package's tests, stops the shared hostd, and exits.
func Main(m *testing.M) {
	inMain = true
	code := m.Run()
	if shared != nil {
		if code != 0 {
			fmt.Println(shared.Log())
		}
		if err := shared.close(); err != nil {
			fmt.Println(err)
			code = 1
		}
	}
	os.Exit(code)
}

func prepare(flags []string) (*Host, error) {
	dir, err := os.MkdirTemp("", "cairn-test-")
	if err != nil {
		return nil, err
	}
	// The space and the comma keep every path honest.
	h := &Host{dir: dir, DataDir: filepath.Join(dir, "data, dir"), Endpoint: "unix://" + filepath.Join(dir, "hostd.sock"), Flags: flags}
	if h.Client, err = client.New(client.Config{Endpoint: h.Endpoint}); err != nil {
		return nil, err
	}
	// VMs outlive hostd by design, so something must outlive a test that panics.
	h.undertake = exec.Command("sh", "-c", `read -r _; [ ! -e "$2" ] || "$1" shutdown --data-dir "$2"; rm -rf --one-file-system "$3"`, "sh", Bin("hostd"), h.DataDir, dir)
	h.undertake.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if h.lifeline, err = h.undertake.StdinPipe(); err != nil {
		return nil, err
	}
	h.exited = make(chan struct{})
	close(h.exited)
	return h, h.undertake.Start()
}

// ServeCommand is how this host's hostd is started.
func (h *Host) ServeCommand() *exec.Cmd {
	cmd := exec.Command(h.Bin("hostd"), append([]string{
		"serve", "--data-dir", h.DataDir, "--socket", filepath.Join(h.dir, "hostd.sock"),
		"--vmm", VMM(), "--allow-private-egress", "127.0.0.0/8",
	}, h.Flags...)...)
	cmd.Env = slices.Concat(os.Environ(), []string{h.raceOptions()}, h.Env)
	return cmd
}

func (h *Host) startServe() error {
	log, err := os.OpenFile(filepath.Join(h.dir, "hostd.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := h.ServeCommand(), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w: run the tests with `make test`", err)
	}
	h.serve, h.exited = cmd, exited
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	go func() {
		_ = cmd.Wait() // tests kill it
		close(exited)
		cancel()
	}()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if _, err := h.Client.Info(ctx); err == nil {
			return nil
		}
	}
	return fmt.Errorf("hostd did not start:\n%s", h.Log())
}

// PID is that of `hostd serve`.
func (h *Host) PID() int { return h.serve.Process.Pid }

// Exited is closed when the latest `hostd serve` ends.
func (h *Host) Exited() <-chan struct{} { return h.exited }

// Stop signals `hostd serve`, and waits for it to end.
func (h *Host) Stop(signal syscall.Signal) {
	if h.serve != nil {
		_ = h.serve.Process.Signal(signal) // it may have ended
	}
	<-h.exited
}

// Restart starts `hostd serve` again, having stopped it politely if need be.
func (h *Host) Restart(t testing.TB) {
	t.Helper()
	h.Stop(syscall.SIGTERM)
	if err := h.startServe(); err != nil {
		t.Fatal(err)
	}
}

// Shutdown runs `hostd shutdown`.
func (h *Host) Shutdown() error {
	cmd := exec.Command(h.Bin("hostd"), "shutdown", "--data-dir", h.DataDir)
	cmd.Env = append(os.Environ(), h.raceOptions())
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("hostd shutdown: %w: %s", err, out)
	}
	<-h.exited
	return nil
}

// Log returns the end of what hostd and its pager have logged.
func (h *Host) Log() string {
	tail := func(path string) []byte {
		text, _ := os.ReadFile(path)
		return text[max(0, len(text)-8<<10):]
	}
	return fmt.Sprintf("hostd's log:\n%sthe pager's log:\n%s", tail(filepath.Join(h.dir, "hostd.log")), tail(filepath.Join(h.DataDir, "pager.log")))
}

func (h *Host) close() error {
	select {
	case <-h.exited:
	default:
		// Purging is quicker than the suspending that a shutdown would do.
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		sessions, _ := h.Client.Sessions.List(ctx)
		for _, s := range sessions {
			_ = h.Client.Sessions.Purge(ctx, s.ID)
		}
	}
	var err error
	if h.serve != nil {
		err = h.Shutdown()
	}
	if left := h.awaitNothing(); len(left) > 0 {
		err = errors.Join(err, fmt.Errorf("left after hostd shutdown: %q", left))
	}
	if err == nil {
		err = os.RemoveAll(h.DataDir)
	}
	err = errors.Join(err, h.races())
	h.lifeline.Close()
	return errors.Join(err, h.undertake.Wait())
}
