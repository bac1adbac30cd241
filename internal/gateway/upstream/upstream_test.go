package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

func TestOnlyPublicAddressesAreDialed(t *testing.T) {
	const (
		private = `127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 255.255.255.255
			:: ::1 fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1::1 `
		public = "203.0.113.1 2001:db8::1 64:ff9b::cb00:7101"
	)
	var dialed []string
	d := upstream.Dialer{
		Resolve: func(_ context.Context, host string) (found []netip.Addr, _ error) {
			for text := range strings.FieldsSeq(host) {
				found = append(found, netip.MustParseAddr(text))
			}
			return found, nil
		},
		Dial: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			dialed = append(dialed, fmt.Sprint(to.Addr()))
			return nil, errors.New("refused")
		},
	}
	if _, err := d.Connect(t.Context(), upstream.Target{Host: private}); !errors.Is(err, upstream.ErrPrivate) {
		t.Errorf("got %v for a name with only private addresses", err)
	}
	_, err := d.Connect(t.Context(), upstream.Target{Host: private + public})
	if got := strings.Join(dialed, " "); got != public || errors.Is(err, upstream.ErrPrivate) {
		t.Errorf("dialed %s (%v), want %s", got, err, public)
	}
}
