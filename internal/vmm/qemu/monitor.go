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

// monitor is a connection to QEMU's control socket.
type monitor struct{ socket *qmp.SocketMonitor }

// withMonitor connects for the length of one operation, so there is no state
// to rebuild when hostd restarts.
func withMonitor(ctx context.Context, jail *vmm.Jail, use func(monitor) error) error {
	return jail.Socket(func(path string) error {
		return vmm.Poll(ctx, func() (bool, error) {
			socket, err := qmp.NewSocketMonitor("unix", path, time.Minute)
			if err != nil {
				return false, fmt.Errorf("reach QEMU: %w", err)
			}
			disconnect := sync.OnceFunc(func() { _ = socket.Disconnect() })
			defer disconnect()
			defer context.AfterFunc(ctx, disconnect)()
			if err = socket.Connect(); err == nil {
				if socket.Version.QEMU.Major == 0 {
					// An event came before the greeting, so every reply would be one late.
					return false, nil
				}
				err = use(monitor{socket})
			}
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return true, err
		})
	})
}

func (m monitor) run(command string, args arguments, result any) error {
	return m.runWithFile(command, args, nil, result)
}

func (m monitor) runWithFile(command string, args arguments, file *os.File, result any) error {
	request := arguments{"execute": command}
	if args != nil {
		request["arguments"] = args
	}
	encoded, err := json.Marshal(request)
	if err != nil {
		return err
	}
	reply, err := m.socket.RunWithFile(encoded, file)
	if err != nil {
		return fmt.Errorf("QEMU %s: %w", command, err)
	}
	return json.Unmarshal(reply, &struct{ Return any }{result})
}

// resume waits out the moment between a migration's end and QEMU noticing it,
// in which "cont" is refused or forgotten.
func (m monitor) resume(ctx context.Context) error {
	err := vmm.Poll(ctx, func() (bool, error) {
		var vm struct{ Status string }
		err := m.run("query-status", nil, &vm)
		return vm.Status != "finish-migrate" && vm.Status != "inmigrate", err
	})
	if err != nil {
		return err
	}
	return m.run("cont", nil, nil)
}
