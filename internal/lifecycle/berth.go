package lifecycle

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// berth is the part of an execution that is the same for any guest. A new one is only an ID.
type berth struct {
	id        string
	namespace *network.Namespace
	machine   *vmm.Machine
}

func newBerth() *berth { return &berth{id: api.NewID("exe")} }

// furnish gives a berth its namespace and its machine, unless it has them in working order.
func (m *Manager) furnish(ctx context.Context, b *berth) (err error) {
	if b.machine != nil {
		select {
		case <-b.machine.Exited(): // a spare can die after it is taken, while its restore is in the queue
			m.vacate(b)
		default:
			return nil
		}
	}
	if b.namespace, err = network.New(); err != nil {
		return api.Errorf(api.CodeHostNotReady, "%v: run `hostd doctor`", err)
	}
	b.machine, err = m.Machines.Prepare(ctx, b.id, vmm.Network{Tap: network.Tap, MAC: network.GuestMAC.String(), Enter: b.namespace.Enter})
	if err != nil {
		return guestFailed(err)
	}
	return nil
}

// vacate removes what there is of a berth whose guest never ran.
func (m *Manager) vacate(b *berth) {
	if b.machine != nil {
		m.remove(b.id, b.machine)
	}
	if b.namespace != nil {
		b.namespace.Close()
	}
	*b = berth{id: b.id}
}
