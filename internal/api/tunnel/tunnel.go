// Package tunnel carries a TCP connection over an upgraded HTTP/1.1 request.
// After the 101 answer the bytes are the connection's own, with no framing.
package tunnel

import (
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

// Protocol is the value of the Upgrade header.
const Protocol = "cairn-tcp"

// Conn is a connection whose first bytes may have been read into Reader already.
type Conn struct {
	net.Conn
	Reader io.Reader
}

func (c Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// CloseWrite tells the other end that nothing more will come.
func (c Conn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn io.Writer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Accept answers a request with 101, and takes over its connection.
func Accept(w http.ResponseWriter) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+Protocol+"\r\n\r\n")
	if err := errors.Join(err, conn.SetDeadline(time.Time{})); err != nil {
		conn.Close()
		return nil, err
	}
	return Conn{Conn: conn, Reader: io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), conn)}, nil
}

// Join copies both ways until both have ended or one has failed, and closes a
// and b. The end of one direction is passed on, and leaves the other open.
func Join(a, b io.ReadWriteCloser) {
	defer a.Close()
	defer b.Close()
	ended := make(chan error, 2)
	relay := func(to io.Writer, from io.Reader) {
		_, err := io.Copy(to, from)
		if err == nil {
			err = closeWrite(to)
		}
		ended <- err
	}
	go relay(a, b)
	go relay(b, a)
	if <-ended == nil {
		<-ended
	}
}
