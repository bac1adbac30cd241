package lifecycle

import (
	"log/slog"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// sleeper starts blank, as Firecracker does, but needs no KVM.
type sleeper struct{ vmm.Driver }

func (sleeper) Platform() vmm.Platform { return vmm.Platform{VMM: "sleep"} }
func (sleeper) StartsBlank() bool      { return true }
func (sleeper) Command(*vmm.Jail, vmm.Shape, bool) ([]string, error) {
	return []string{"sleep", "600"}, nil
}

func TestSpareIsKeptUnlessItsVMMHasDied(t *testing.T) {
	machines := &vmm.Host{Driver: sleeper{}, Dir: t.TempDir(), Pager: pager.NewClient(t.TempDir())}
	m, b := &Manager{Config: Config{Machines: machines, Log: slog.New(slog.DiscardHandler)}, ctx: t.Context()}, newBerth()
	defer m.vacate(b)
	furnish := func() (pid int) {
		if err := m.furnish(t.Context(), b); err != nil {
			t.Fatal(err)
		}
		return b.machine.PID()
	}
	id, first := b.id, furnish()
	if again := furnish(); again != first {
		t.Errorf("the live VMM %d was replaced by %d", first, again)
	}
	b.machine.Kill()
	if again := furnish(); again == first || b.id != id {
		t.Errorf("%s had the dead VMM %d, and then %s had %d", id, first, b.id, again)
	}
}
