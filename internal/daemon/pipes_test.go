package daemon

import (
	"io"
	"net"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
)

// deaf is a guest that sends nothing. Closing half of it fails, so that the test ends either way.
type deaf struct {
	net.Conn
	halfClosed bool
}

func (d *deaf) CloseWrite() error {
	d.halfClosed = true
	return io.ErrClosedPipe
}

func TestClosingAPipeEndsBothDirectionsOfItsTunnel(t *testing.T) {
	listener := newPipes()
	defer listener.Close()
	go func() {
		if near, err := listener.dial(t.Context(), "", ""); err == nil {
			near.Close()
		}
	}()
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	silent, _ := net.Pipe()
	guest := &deaf{Conn: silent}
	tunnel.Join(far, guest)
	if guest.halfClosed {
		t.Error("the tunnel would have stayed open for as long as the guest liked")
	}
}
