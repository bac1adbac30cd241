package upstream_test

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

func TestAClosedFenceStopsWritesAndDialsWithNoTimer(t *testing.T) {
	listener := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	open := true
	fence := &upstream.Fence{Open: func() bool { return open }}
	dial := func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }
	near := testhost.Must(fence.Dial(dial))(t)
	far := testhost.Must(listener.Accept())(t)
	defer far.Close()
	testhost.Must(near.Write([]byte("1")))(t)
	testhost.Must(far.Read(make([]byte, 1)))(t)

	open = false
	_, writeErr := near.Write([]byte("2"))
	_, dialErr := fence.Dial(dial)
	if !errors.Is(writeErr, upstream.ErrFenced) || !errors.Is(dialErr, upstream.ErrFenced) {
		t.Errorf("the write gave %v, and the dial %v", writeErr, dialErr)
	}
	if more, err := io.ReadAll(far); len(more) > 0 || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the server read %q, and then %v", more, err)
	}
}
