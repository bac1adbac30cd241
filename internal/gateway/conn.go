package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// sniffed is a guest's connection, whose first bytes can be read twice.
type sniffed struct {
	net.Conn
	tcp *net.TCPConn
	// name and port are where the guest means to go, as far as is known.
	name   string
	port   uint16
	unread []byte
	// While keeping is true, the end of the latest write stays in kept.
	keeping bool
	kept    []byte
}

// keptBytes has room for a TLS record, so a short answer still leaves in one piece.
const keptBytes = 32 << 10

func (s *sniffed) Write(p []byte) (int, error) {
	if !s.keeping {
		return s.Conn.Write(p)
	}
	if err := s.flush(); err != nil {
		return 0, err
	}
	split := max(0, len(p)-keptBytes)
	if split > 0 {
		if n, err := s.Conn.Write(p[:split]); err != nil {
			return n, err
		}
	}
	s.kept = append(s.kept, p[split:]...)
	return len(p), nil
}

// flush writes what was kept back.
func (s *sniffed) flush() (err error) {
	if len(s.kept) > 0 {
		_, err = s.Conn.Write(s.kept)
	}
	s.kept = s.kept[:0]
	return err
}

func (s *sniffed) hostPort() string { return hostPort(s.name, s.port) }

func (s *sniffed) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *sniffed) CloseWrite() error { return s.tcp.CloseWrite() }

var errNotHTTP = errors.New("neither HTTP nor TLS")

// sniff reports whether the guest speaks TLS, and takes the name that it asks for.
func (s *sniffed) sniff() (secure bool, err error) {
	start := make([]byte, 8)
	n, err := s.Read(start)
	if errors.Is(err, os.ErrDeadlineExceeded) && s.port != 80 && s.port != 443 {
		return false, errNotHTTP
	}
	if err != nil {
		return false, err
	}
	s.unread = start[:n]
	if start[0] != tlsHandshakeRecord {
		if start[0] < 'A' || start[0] > 'z' || bytes.HasPrefix(start, []byte("SSH-")) {
			return false, errNotHTTP
		}
		return false, nil
	}
	var hello bytes.Buffer
	peek := &tls.Config{GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
		if info.ServerName != "" {
			s.name = clip(api.CanonicalHost(info.ServerName), 253)
		}
		return nil, io.EOF
	}}
	_ = tls.Server(muted{s, io.TeeReader(s, &hello)}, peek).Handshake() // it is meant to stop at the hello
	s.unread = hello.Bytes()
	return true, nil
}

// muted lets crypto/tls parse a hello without answering it.
type muted struct {
	net.Conn
	from io.Reader
}

func (m muted) Read(p []byte) (int, error) { return m.from.Read(p) }
func (muted) Write(p []byte) (int, error)  { return len(p), nil }

// guestConn is a connection that speaks HTTP, with any TLS taken off.
type guestConn struct {
	net.Conn
	raw    *sniffed
	secure bool

	closed    chan struct{}
	closeOnce sync.Once
}

type connKey struct{}

func (c *guestConn) Close() error {
	defer c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// CloseWrite lets net/http end a connection without a reset.
func (c *guestConn) CloseWrite() error { return c.Conn.(halfCloser).CloseWrite() }

type halfCloser interface{ CloseWrite() error }

// handoff is the listener from which a Port's HTTP server takes connections.
type handoff struct{ p *Port }

func (h handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.p.handoff:
		return conn, nil
	case <-h.p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (handoff) Close() error     { return nil }
func (h handoff) Addr() net.Addr { return h.p.net.TCP.Addr() }
