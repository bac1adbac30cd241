package vms

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

func TestAgentTakesNoControlCallFromTheGuest(t *testing.T) {
	h, s := session(t)
	var wire bytes.Buffer
	if err := (guest.Message{[]byte(guest.CallThaw), []byte("capture")}).Send(&wire); err != nil {
		t.Fatal(err)
	}
	call := base64.StdEncoding.EncodeToString(wire.Bytes())
	answerFrom := func(port int) string {
		return h.Sh(t, s, fmt.Sprintf("echo %s | base64 -d | nc %s %d 2>/dev/null | base64", call, network.GuestIP, port))
	}

	// Silence proves nothing unless the script can carry a call and its answer, and the agent listens.
	const echoPort = 9000
	h.Sh(t, s, fmt.Sprintf("nc -ll -p %d -e cat >/dev/null 2>&1 &", echoPort))
	testhost.Eventually(t, "an echo server returns the call", func() bool { return answerFrom(echoPort) == call })
	h.Sh(t, s, fmt.Sprintf("nc %s %d -e true", network.GuestIP, guest.ControlPort))

	equal(t, "the agent's answer, in base64", answerFrom(guest.ControlPort), "")
}
