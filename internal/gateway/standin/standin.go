// Package standin is the far end of a tunnel or a WebSocket under a drill: a test
// server that the user has named, or else a script that is played in memory. It is
// never told where the rule really leads.
package standin

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

// Tunnel returns a tunnel's far end. It calls spoke before it takes the guest's first bytes.
func Tunnel(ctx context.Context, host *gate.Host, peer *gate.Peer, spoke func()) (io.ReadWriteCloser, error) {
	conn, err := dial(ctx, host, peer, answerLines)
	if err != nil {
		return nil, err
	}
	return &watched{ReadWriteCloser: conn, speaks: guard.Speech(false), spoke: spoke}, nil
}

func dial(ctx context.Context, host *gate.Host, peer *gate.Peer, play func(net.Conn, *gate.Peer)) (net.Conn, error) {
	if peer.TestServer != "" {
		name, port := gate.SplitAddress(peer.TestServer)
		return host.Dialer.Connect(ctx, upstream.Target{Host: name, Port: port})
	}
	nearIn, farOut := net.Pipe()
	farIn, nearOut := net.Pipe()
	go func() {
		far := duplex{farIn, farOut}
		defer far.Close()
		play(far, peer)
	}()
	return duplex{nearIn, nearOut}, nil
}

// duplex has a pipe for each direction, since one net.Pipe cannot be half closed.
type duplex struct {
	net.Conn
	out net.Conn
}

func (d duplex) Write(p []byte) (int, error) { return d.out.Write(p) }
func (d duplex) CloseWrite() error           { return d.out.Close() }
func (d duplex) Close() error                { return errors.Join(d.out.Close(), d.Conn.Close()) }

// watched tells when a guest first says something for which a guard would claim an action.
type watched struct {
	io.ReadWriteCloser
	speaks func([]byte) bool
	spoke  func()
	told   bool
}

func (w *watched) Write(p []byte) (int, error) {
	if !w.told && w.speaks(p) {
		w.told = true
		w.spoke()
	}
	return w.ReadWriteCloser.Write(p)
}

func (w *watched) CloseWrite() error {
	if half, ok := w.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
