package execution

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// versioned records the version of each VMM that it starts.
type versioned struct {
	sleeper
	started []string
}

func (*versioned) Platform() snapshot.Platform { return snapshot.Platform{VMM: "sleep", Version: "2"} }

func (v *versioned) Command(jail *vmm.Jail, shape vmm.Shape, boot bool) ([]string, error) {
	v.started = append(v.started, jail.Version)
	return v.sleeper.Command(jail, shape, boot)
}

func TestSlotStartsOnlyTheVersionThatItsSnapshotNeeds(t *testing.T) {
	for name, test := range map[string]struct {
		taken string
		state int64
		want  string
	}{
		"the installed version": {"2", 1, "2"},
		"a kept version":        {"1", 1, "1"},
		"a kept version's disk": {"1", 0, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			driver := new(versioned)
			machines := &vmm.Host{Driver: driver, Dir: t.TempDir(), Pager: pager.NewClient(t.TempDir())}
			h := &Host{Config: Config{Machines: machines, Tasks: tasks.New(slog.New(slog.DiscardHandler))}, Offers: snapshot.Host{Kept: []string{"1"}}}
			from := snapshot.Snapshot{Platform: snapshot.Platform{Version: test.taken}}
			from.State.Size = test.state
			s := h.newSlot()
			defer s.Release()
			s.suit(t.Context(), from)
			if err := s.prepare(t.Context()); err != nil {
				t.Fatal(err)
			}
			platform, err := machines.PlatformOf(s.id)
			if !slices.Equal(driver.started, []string{test.want}) || platform.Version != test.want || err != nil {
				t.Errorf("it started %q, and a capture would record %q, %v: want %s", driver.started, platform.Version, err, test.want)
			}
		})
	}
}
