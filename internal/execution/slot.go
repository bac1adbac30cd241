package execution

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// slot implements Slot. A new one is only an ID.
type slot struct {
	host      *Host
	id        string
	namespace *network.Namespace
	machine   *vmm.Machine
	kept      string // the VMM's version, unless that is the one that boots guests
}

func (h *Host) newSlot() *slot { return &slot{host: h, id: api.NewID("exe")} }

// Reserve implements Runner. It takes a spare if one is waiting.
func (h *Host) Reserve() Slot {
	select {
	case s := <-h.spares:
		return s
	default:
		return h.newSlot()
	}
}

func (s *slot) ID() string { return s.id }

// prepare gives a slot its namespace and its machine, unless it has them in working order.
func (s *slot) prepare(ctx context.Context) (err error) {
	if s.machine != nil {
		select {
		case <-s.machine.Exited(): // a spare can die after it is taken, while its restore is in the queue
			s.Release()
		default:
			return nil
		}
	}
	if s.namespace, err = network.New(); err != nil {
		return api.Errorf(api.CodeHostNotReady, "%v: run `hostd doctor`", err)
	}
	s.machine, err = s.host.Machines.Prepare(ctx, s.id, s.kept, vmm.Network{Tap: network.Tap, MAC: network.GuestMAC.String(), Enter: s.namespace.Enter})
	if err != nil {
		return guestFailed(err)
	}
	return nil
}

// Release removes what there is of a slot whose guest never ran.
func (s *slot) Release() {
	if s.machine != nil {
		remains{s.host, s.id, s.machine}.Remove()
	}
	if s.namespace != nil {
		s.namespace.Close()
	}
	s.namespace, s.machine = nil, nil
}

// PID is that of the waiting VMM.
func (w *Warm) PID() int { return w.machine.PID() }
