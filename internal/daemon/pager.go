package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/seriallog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

const pagerStartTimeout = 2 * time.Minute

// startPager runs this program again as the pager, unless one is answering.
// It has a session of its own, so that it outlives this process.
func startPager(ctx context.Context, config Config, client *pager.Client) error {
	if err := checkPager(ctx, client, func(bool) {}); !errors.Is(err, pager.ErrNotRunning) {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	_ = seriallog.Trim(config.path("pager.log")) // a long log is no reason not to start
	log, err := os.OpenFile(config.path("pager.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	settings, err := json.Marshal(config.storeConfig())
	if err != nil {
		return err
	}
	cmd := exec.Command(self, "pager", "--dir", config.path("pager"), "--store-config", string(settings))
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the pager: %w", err)
	}
	starting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		exit := cmd.Wait()
		said, _ := os.ReadFile(log.Name())
		cancel(fmt.Errorf("the pager stopped (%w); run `hostd doctor`; its log ends:\n%s", exit, vmm.LastLines(said)))
	}()
	starting, stop := context.WithTimeout(starting, pagerStartTimeout)
	defer stop()
	if err := vmm.Poll(starting, func() (bool, error) { return client.Ping(starting) == nil, nil }); err != nil {
		_ = cmd.Process.Kill() // it may have exited
		return err
	}
	return nil
}
