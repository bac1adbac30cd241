package standin

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
)

const maxHeadBytes = 64 << 10

// WebSocket is the transport of one handshake, which must have been given no credential.
type WebSocket struct {
	Host *gate.Host
	Peer *gate.Peer
	// Spoke is called before the guest's first message is taken.
	Spoke func()
}

// RoundTrip uses no TLS, since a test server has no certificate for the real host.
func (w WebSocket) RoundTrip(req *http.Request) (*http.Response, error) {
	out := req.Clone(req.Context())
	out.URL.Scheme = "http"
	conn, err := dial(req.Context(), w.Host, w.Peer, answerMessages)
	if err != nil {
		return nil, gate.Unreachable("The test server for "+req.URL.Hostname(), err)
	}
	resp, err := (&http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeadBytes,
	}).RoundTrip(out)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	if socket, switched := resp.Body.(io.ReadWriteCloser); switched {
		resp.Body = &watched{ReadWriteCloser: socket, speaks: guard.Speech(true), spoke: w.Spoke}
	}
	return resp, nil
}

// answerMessages plays a WebSocket's script, which has one reply for every message.
func answerMessages(conn net.Conn, peer *gate.Peer) {
	in := bufio.NewReader(conn)
	req, err := http.ReadRequest(in)
	if err != nil {
		return
	}
	// A client that offers subprotocols gives up unless one is chosen.
	offered, _, _ := strings.Cut(req.Header.Get("Sec-WebSocket-Protocol"), ",")
	options := &websocket.AcceptOptions{Subprotocols: []string{strings.TrimSpace(offered)}, InsecureSkipVerify: true}
	socket, err := websocket.Accept(handshake{conn, in, http.Header{}}, req, options)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1) // nothing is kept
	say := func(text []byte) {
		if len(text) > 0 {
			_ = socket.Write(req.Context(), websocket.MessageText, text) // the next read fails too
		}
	}
	say(peer.Greeting)
	for {
		_, message, err := socket.Reader(req.Context())
		if err == nil {
			_, err = io.Copy(io.Discard, message)
		}
		if err != nil {
			return
		}
		say(peer.Reply)
	}
}

// handshake is as much of an HTTP server as websocket.Accept needs.
type handshake struct {
	net.Conn
	in     *bufio.Reader
	header http.Header
}

func (h handshake) Header() http.Header { return h.header }

func (h handshake) WriteHeader(status int) {
	fmt.Fprintf(h.Conn, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = h.header.Write(h.Conn) // the client reports an answer that broke off
	fmt.Fprint(h.Conn, "\r\n")
}

func (h handshake) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.Conn, bufio.NewReadWriter(h.in, bufio.NewWriter(h.Conn)), nil
}
