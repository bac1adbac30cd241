package suite

import (
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

func TestAgentTakesNoControlCallFromTheGuest(t *testing.T) {
	h, s := session(t)
	const thaw = `\001\0\0\0\010\0\0\0\004` + guest.CallThaw
	answer := h.Sh(t, s, fmt.Sprintf("printf '%s' | nc %s %d | wc -c", thaw, network.GuestIP, guest.ControlPort))
	equal(t, "bytes in the agent's answer", answer, "0")
}
