package gate

import (
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Refuse returns a refusal, which each protocol gives in its own way.
func Refuse(code api.RefusalCode, format string, args ...any) *api.Refusal {
	return &api.Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Busy refuses a request for which the gateway has no room or no time.
func Busy() *api.Refusal {
	return Refuse(api.RefusedBusy, "The gateway cannot take this request now, so it was not sent: try it again shortly.")
}

// NoLedger refuses what a build cannot have recorded. Sending it regardless
// would repeat it each time that a failed build is run again.
func NoLedger() *api.Refusal {
	return Refuse(api.RefusedDenied, "A template's build has no ledger, so this request was not sent: if it changes nothing, give its rule a preset or a route that treats it as a read; if it is safe to repeat, use the mode unrecorded.")
}
