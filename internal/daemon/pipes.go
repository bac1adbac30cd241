package daemon

import (
	"context"
	"net"
)

// pipes is a listener that only this process can reach. gRPC's bufconn will not
// do: a deadline that net/http has cleared can still end one of its reads.
type pipes struct {
	dialed chan net.Conn
	open   context.Context
	close  context.CancelFunc
}

func newPipes() *pipes {
	open, cancel := context.WithCancel(context.Background())
	return &pipes{dialed: make(chan net.Conn), open: open, close: cancel}
}

func (p *pipes) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.dialed <- far:
		return near, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.dialed:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.close()
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes", Net: "pipe"} }
