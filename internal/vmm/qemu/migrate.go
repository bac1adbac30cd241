package qemu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Save implements vmm.Driver.
func (*Driver) Save(ctx context.Context, jail *vmm.Jail) error {
	return withMonitor(ctx, jail, func(m monitor) error {
		state, err := jail.Create(vmm.FileState)
		if err != nil {
			return err
		}
		ours, theirs, err := os.Pipe()
		if err == nil {
			err = m.migrate(ctx, "migrate", ours, theirs, state, ours)
		}
		if err == nil {
			err = m.awaitMigration(ctx)
		}
		return errors.Join(err, state.Close())
	})
}

// Load implements vmm.Driver.
func (*Driver) Load(ctx context.Context, jail *vmm.Jail) error {
	return withMonitor(ctx, jail, func(m monitor) error {
		state, err := jail.Open(vmm.FileState)
		if err != nil {
			return err
		}
		defer state.Close()
		theirs, ours, err := os.Pipe()
		if err != nil {
			return err
		}
		if err := m.migrate(ctx, "migrate-incoming", ours, theirs, ours, state); err != nil {
			return err
		}
		return m.resume(ctx)
	})
}

// migrate gives QEMU one end of a pipe, starts command on it, and copies from
// src to dst, one of which is our end. It closes both ends.
func (m monitor) migrate(ctx context.Context, command string, ours, theirs *os.File, dst io.Writer, src io.Reader) error {
	defer ours.Close()
	defer context.AfterFunc(ctx, func() { ours.Close() })()
	err := m.runWithFile("getfd", arguments{"fdname": "state"}, theirs, nil)
	theirs.Close()
	if err != nil {
		return err
	}
	skipMemory := []arguments{{"capability": "x-ignore-shared", "state": true}}
	if err := m.run("migrate-set-capabilities", arguments{"capabilities": skipMemory}, nil); err != nil {
		return err
	}
	if err := m.run(command, arguments{"uri": "fd:state"}, nil); err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return err
}

func (m monitor) awaitMigration(ctx context.Context) error {
	return vmm.Poll(ctx, func() (bool, error) {
		var migration struct {
			Status string
			Error  string `json:"error-desc"`
		}
		if err := m.run("query-migrate", nil, &migration); err != nil {
			return false, err
		}
		if migration.Status == "failed" || migration.Status == "cancelled" {
			return false, fmt.Errorf("QEMU's migration %s: %s", migration.Status, migration.Error)
		}
		return migration.Status == "completed", nil
	})
}
