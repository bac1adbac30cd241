package qemu

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/digitalocean/go-qemu/qmp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

type arguments map[string]any

// monitor is a connection to QEMU's control socket, and implements vmm.Control.
// None outlasts an operation, so there is no state to rebuild when hostd restarts.
type monitor struct {
	jail       *vmm.Jail
	socket     *qmp.SocketMonitor
	disconnect func()
	// pipe is our end of a migration's stream.
	pipe *os.File
}

func dial(ctx context.Context, jail *vmm.Jail) (*monitor, error) {
	m := &monitor{jail: jail}
	return m, jail.Socket(func(path string) error {
		return vmm.Poll(ctx, func() (bool, error) {
			socket, err := qmp.NewSocketMonitor("unix", path, time.Minute)
			if err != nil {
				return false, fmt.Errorf("reach QEMU: %w", err)
			}
			m.socket, m.disconnect = socket, sync.OnceFunc(func() { _ = socket.Disconnect() })
			err = interruptible(ctx, m.disconnect, socket.Connect)
			// If an event came before the greeting, every reply would be one late.
			greeted := err == nil && socket.Version.QEMU.Major > 0
			if !greeted {
				m.disconnect()
			}
			return greeted, err
		})
	})
}

// interruptible calls work, and interrupt if ctx ends meanwhile.
func interruptible(ctx context.Context, interrupt func(), work func() error) error {
	defer context.AfterFunc(ctx, interrupt)()
	err := work()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (m *monitor) Close() {
	m.disconnect()
	m.pipe.Close()
}

func (m *monitor) run(ctx context.Context, command string, args arguments, result any) error {
	return m.runWithFile(ctx, command, args, nil, result)
}

func (m *monitor) runWithFile(ctx context.Context, command string, args arguments, file *os.File, result any) error {
	request := arguments{"execute": command}
	if args != nil {
		request["arguments"] = args
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return interruptible(ctx, m.disconnect, func() error {
		reply, err := m.socket.RunWithFile(encoded, file)
		if err != nil {
			return fmt.Errorf("QEMU %s: %w", command, err)
		}
		return json.Unmarshal(reply, &struct{ Return any }{result})
	})
}

func (m *monitor) Pause(ctx context.Context) error { return m.run(ctx, "stop", nil, nil) }

// Resume waits out the moment between a migration's end and QEMU noticing it,
// in which "cont" is refused or forgotten.
func (m *monitor) Resume(ctx context.Context) error {
	err := vmm.Poll(ctx, func() (bool, error) {
		var vm struct{ Status string }
		err := m.run(ctx, "query-status", nil, &vm)
		return vm.Status != "finish-migrate" && vm.Status != "inmigrate", err
	})
	if err != nil {
		return err
	}
	return m.run(ctx, "cont", nil, nil)
}
