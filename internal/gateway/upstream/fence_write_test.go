package upstream_test

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

// beyondBuffers is more than the kernel holds for one connection.
const beyondBuffers = 64 << 20

func connectThrough(t *testing.T, fence *upstream.Fence) (near, far net.Conn) {
	listener := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	near = testhost.Must(fence.Dial(func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }))(t)
	far = testhost.Must(listener.Accept())(t)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestAClosedFenceStopsAWriteThatWasWaitingForTheServer(t *testing.T) {
	var closed atomic.Bool
	near, far := connectThrough(t, &upstream.Fence{Open: func() bool { return !closed.Load() }})
	wrote := make(chan error, 1)
	go func() {
		defer near.Close()
		_, err := near.Write(make([]byte, beyondBuffers))
		wrote <- err
	}()
	testhost.Must(far.Read(make([]byte, 1)))(t)
	closed.Store(true)
	rest, _ := io.Copy(io.Discard, far) // it ends in a reset
	if err := <-wrote; !errors.Is(err, upstream.ErrFenced) || rest >= beyondBuffers-1 {
		t.Errorf("the write gave %v, and the server got %d bytes more", err, rest)
	}
}

func TestAnOpenFenceKeepsDeadlinesCountsAndHalfCloses(t *testing.T) {
	near, far := connectThrough(t, &upstream.Fence{Open: func() bool { return true }})
	_ = near.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
	early, err := near.Write(make([]byte, beyondBuffers))
	if !errors.Is(err, os.ErrDeadlineExceeded) || !os.IsTimeout(err) {
		t.Fatalf("a write that nobody reads gave %v", err)
	}
	_ = near.SetWriteDeadline(time.Time{})
	wrote := make(chan error, 1)
	go func() {
		_, err := near.Write(make([]byte, beyondBuffers))
		wrote <- errors.Join(err, near.(interface{ CloseWrite() error }).CloseWrite())
	}()
	got, err := io.Copy(io.Discard, far)
	if err := errors.Join(err, <-wrote); err != nil || got != int64(early+beyondBuffers) {
		t.Errorf("the server got %d bytes of %d: %v", got, early+beyondBuffers, err)
	}
	near.Close()
	if _, err := near.Write([]byte("late")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a write after Close gave %v", err)
	}
}
