package lifecycle

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func TestTroubleThatLastsIsNotWrittenAgain(t *testing.T) {
	first := trouble(api.TroubleDiskFull, nil)
	state := troubles{shown: []catalog.Trouble{first}}
	state.set([]catalog.Trouble{trouble(api.TroubleDiskFull, errGuestHung)})
	if state.changed(false) {
		t.Error("the same trouble, found again, is a change")
	}
	if next, changed := state.next(true); !changed || len(next) != 2 || next[1] != first {
		t.Errorf("with a hung pager it shows %v", next)
	}
	state.set(nil)
	if !state.changed(false) {
		t.Error("a trouble that has mended is no change")
	}
}
