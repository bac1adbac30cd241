package execution

import (
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

func TestAMissingKeyIsNoFaultOfTheGuestOrItsDisk(t *testing.T) {
	missing := fmt.Errorf("open its volume: %w", store.ErrKey)
	if err := guestFailed(missing); !api.HasCode(err, api.CodeStoreKey) {
		t.Errorf("a launch fails with the code %s", api.ToProblem(err).Code)
	}
	if DiskIsLost(fmt.Errorf("%w: %w", vmm.ErrDiskUnreadable, missing)) {
		t.Error("its disk would be given up")
	}
}

func TestADiskIsKeptWhileNoPagerCanStart(t *testing.T) {
	for err, want := range map[error]bool{
		pager.ErrNotRunning: false,
		fmt.Errorf("%w: %w", vmm.ErrDiskUnreadable, pager.ErrNotRunning): false,
		vmm.ErrDiskUnreadable: true,
	} {
		if got := DiskIsLost(err); got != want {
			t.Errorf("after %q, that its disk is lost is %v", err, got)
		}
	}
}
