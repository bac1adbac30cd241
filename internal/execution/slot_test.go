package execution

import (
	"log/slog"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// sleeper starts blank, as Firecracker does, but needs no KVM.
type sleeper struct{ vmm.Driver }

func (sleeper) Platform() snapshot.Platform { return snapshot.Platform{VMM: "sleep"} }
func (sleeper) StartsBlank() bool           { return true }
func (sleeper) Command(*vmm.Jail, vmm.Shape, bool) ([]string, error) {
	return []string{"sleep", "600"}, nil
}

func TestSpareIsKeptUnlessItsVMMHasDied(t *testing.T) {
	machines := &vmm.Host{Driver: sleeper{}, Dir: t.TempDir(), Pager: pager.NewClient(t.TempDir())}
	s := (&Host{Config: Config{Machines: machines, Tasks: tasks.New(slog.New(slog.DiscardHandler))}}).newSlot()
	defer s.Release()
	prepare := func() (pid int) {
		if err := s.prepare(t.Context()); err != nil {
			t.Fatal(err)
		}
		return s.machine.PID()
	}
	id, first := s.id, prepare()
	if again := prepare(); again != first {
		t.Errorf("the live VMM %d was replaced by %d", first, again)
	}
	s.machine.Kill()
	if again := prepare(); again == first || s.id != id {
		t.Errorf("%s had the dead VMM %d, and then %s had %d", id, first, s.id, again)
	}
}
