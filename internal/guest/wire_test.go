package guest

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/apitest"
)

func TestTheWireHasItsOwnTypesAndItsReleasedBytes(t *testing.T) {
	apitest.CheckFormat(t, "testdata/wire-v1.txt",
		CommandCreate{}, TerminalSize{}, Command{}, outputHead{}, Input{}, Signal{}, Ready{}, Copy{}, identity{}, Problem{}, Activity{})
}

// The other types take a plain conversion, which the compiler checks.
func TestNoFieldIsLostBetweenTheWireAndTheAPI(t *testing.T) {
	apitest.CheckConversion(t, commandCreateOf)
	apitest.CheckConversion(t, Output.view)
}
