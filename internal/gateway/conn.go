package gateway

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// sniffed is a guest's connection, whose first bytes can be read twice.
type sniffed struct {
	*delivery.Conn
	// name and port are where the guest means to go, as far as is known.
	name   string
	port   uint16
	unread []byte
}

func (s *sniffed) hostPort() string { return gate.HostPort(s.name, s.port) }

func (s *sniffed) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *sniffed) CloseWrite() error { return s.TCP.CloseWrite() }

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
			s.name = gate.Clip(api.CanonicalHost(info.ServerName), 253)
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

type halfCloser interface{ CloseWrite() error }
