package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// pipes is a listener that only this process can reach. gRPC's bufconn will not
// do: a deadline that net/http has cleared can still end one of its reads.
type pipes struct {
	dialed chan net.Conn
	open   context.Context
	close  context.CancelFunc
}

// pipeEnd fails to read once the other end has closed. A tunnel would take io.EOF for the end
// of one direction, and stay open, with its session awake, until the guest ended the other.
type pipeEnd struct{ net.Conn }

func (p pipeEnd) Read(b []byte) (int, error) {
	n, err := p.Conn.Read(b)
	if errors.Is(err, io.EOF) {
		err = &net.OpError{Op: "read", Net: "pipe", Err: io.ErrClosedPipe}
	}
	return n, err
}

func newPipes() *pipes {
	open, cancel := context.WithCancel(context.Background())
	return &pipes{dialed: make(chan net.Conn), open: open, close: cancel}
}

func (p *pipes) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.dialed <- pipeEnd{far}:
		return near, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *pipes) transport() *http.Transport {
	return &http.Transport{DialContext: p.dial, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DisableCompression: true}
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
