package guestdns_test

import (
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
)

func TestAddressesNeverChangeAndStayInRange(t *testing.T) {
	if got := guestdns.Address("pay.example.com").String(); got != "100.103.102.250" {
		t.Errorf("got %s, which would strand the answers cached in snapshots", got)
	}
	for i := range 10_000 {
		if address := guestdns.Address(fmt.Sprint(i)); !guestdns.Range.Contains(address) {
			t.Fatalf("%s is out of range", address)
		}
	}
}
