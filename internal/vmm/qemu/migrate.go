package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

func (m *monitor) Prepare(ctx context.Context) error {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	return m.share(ctx, ours, theirs)
}

func (m *monitor) Save(ctx context.Context) error {
	state, err := m.jail.Create(vmm.FileState)
	if err != nil {
		return err
	}
	err = m.migrate(ctx, "migrate", state, m.pipe)
	if err == nil {
		err = m.awaitMigration(ctx)
	}
	return errors.Join(err, state.Close())
}

// Load implements vmm.Driver.
func (*Driver) Load(ctx context.Context, jail *vmm.Jail) error {
	state, err := jail.Open(vmm.FileState)
	if err != nil {
		return err
	}
	defer state.Close()
	m, err := dial(ctx, jail)
	if err != nil {
		return err
	}
	defer m.Close()
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	if err := m.share(ctx, ours, theirs); err != nil {
		return err
	}
	if err := m.migrate(ctx, "migrate-incoming", ours, state); err != nil {
		return err
	}
	return m.Resume(ctx)
}

// share gives QEMU one end of a pipe, for a migration that leaves out memory.
func (m *monitor) share(ctx context.Context, ours, theirs *os.File) error {
	m.pipe = ours
	defer theirs.Close()
	if err := m.runWithFile(ctx, "getfd", arguments{"fdname": "state"}, theirs, nil); err != nil {
		return err
	}
	skipMemory := []arguments{{"capability": "x-ignore-shared", "state": true}}
	return m.run(ctx, "migrate-set-capabilities", arguments{"capabilities": skipMemory}, nil)
}

// migrate starts command on the pipe, and copies from src to dst, one of which is our end.
func (m *monitor) migrate(ctx context.Context, command string, dst io.Writer, src io.Reader) error {
	defer m.pipe.Close()
	if err := m.run(ctx, command, arguments{"uri": "fd:state"}, nil); err != nil {
		return fmt.Errorf("begin QEMU's migration: %w", err)
	}
	var copied int64
	if err := interruptible(ctx, m.Close, func() (err error) {
		copied, err = io.Copy(dst, src)
		return err
	}); err != nil {
		return fmt.Errorf("QEMU's migration, after %d bytes: %w", copied, err)
	}
	return nil
}

func (m *monitor) awaitMigration(ctx context.Context) error {
	return vmm.Poll(ctx, func() (bool, error) {
		var migration struct {
			Status string
			Error  string `json:"error-desc"`
		}
		if err := m.run(ctx, "query-migrate", nil, &migration); err != nil {
			return false, err
		}
		if migration.Status == "failed" || migration.Status == "cancelled" {
			return false, fmt.Errorf("QEMU's migration %s: %s", migration.Status, migration.Error)
		}
		return migration.Status == "completed", nil
	})
}
