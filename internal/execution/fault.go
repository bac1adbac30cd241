package execution

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

var errGuestHung = api.Errorf(api.CodeGuestFailed, "the guest is not answering: `cairn session show` says why, and what to do")

// vmFault is a capture's failure that lies with the guest or its VMM, and not
// with the store, etcd or the host's disk.
type vmFault struct{ error }

func (f vmFault) Unwrap() error { return f.error }

// IsFault reports whether a capture failed because of the guest or its VMM.
func IsFault(err error) bool {
	_, is := errors.AsType[vmFault](err)
	return is && !hostIsFull(err)
}

// IsHang reports whether the guest or its VMM has left a call unanswered for too long.
func IsHang(err error) bool { return errors.Is(err, errGuestHung) || errors.Is(err, vmm.ErrHung) }

// hostIsFull goes by the words, which are all that the pager and the VMMs pass
// on. It ignores an agent's.
func hostIsFull(err error) bool {
	_, fromAgent := errors.AsType[*api.Problem](err)
	return err != nil && !fromAgent && strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error())
}

// DiskIsLost is true if a crashed execution's disk is not worth waiting for: the pager
// refuses it, or what it builds on is damaged. A pager that cannot start may only lack a key or the store.
func DiskIsLost(err error) bool {
	mayPass := hostIsFull(err) || errors.Is(err, store.ErrKey) || errors.Is(err, pager.ErrNotRunning)
	return errors.Is(err, vmm.ErrDiskUnreadable) && !mayPass || store.IsDamage(err)
}

// guestFailed gives an error a code, unless it has one.
func guestFailed(err error) error {
	if _, ok := errors.AsType[*api.Problem](err); ok {
		return err
	}
	if errors.Is(err, store.ErrKey) {
		return api.Errorf(api.CodeStoreKey, "%v", err)
	}
	return api.Errorf(api.CodeGuestFailed, "%v", err)
}

// Prevents implements Execution.
func (v *VM) Prevents(ctx context.Context, err error) bool {
	if errors.Is(err, pager.ErrNotRunning) {
		v.end(errPagerDied)
	}
	v.checkPager()
	return v.ctx.Err() != nil || IsFault(err) || hostIsFull(v.machine.Ready(ctx))
}

// Sync implements Execution.
func (v *VM) Sync(ctx context.Context) error {
	syncing, cancel := context.WithTimeout(ctx, vmm.HangTimeout/6)
	defer cancel()
	if err := v.Agent.Sync(syncing); err != nil {
		// What it has written out already is still worth keeping.
		v.host.Tasks.Log.Warn("a guest did not write out its files, so its disk may lack the newest", "execution", v.id, "cause", err)
	}
	if err := v.machine.Ready(ctx); !hostIsFull(err) {
		return err
	}
	return nil
}

// StoreDisk implements Execution.
func (v *VM) StoreDisk(ctx context.Context) error {
	_, err := v.machine.StoreDisk(ctx, v.from.Disk)
	return err
}
