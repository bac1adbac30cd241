package delivery

import "net"

// Conn is a guest's connection, below any TLS. It can keep back the end of an
// answer, so that those bytes leave together with their receipt.
type Conn struct {
	net.Conn
	TCP *net.TCPConn
	// While keeping is true, the end of the latest write stays in kept.
	keeping bool
	kept    []byte
}

// keptBytes has room for a TLS record, so a short answer still leaves in one piece.
const keptBytes = 32 << 10

func (c *Conn) Write(p []byte) (int, error) {
	if !c.keeping {
		return c.Conn.Write(p)
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	split := max(0, len(p)-keptBytes)
	if split > 0 {
		if n, err := c.Conn.Write(p[:split]); err != nil {
			return n, err
		}
	}
	c.kept = append(c.kept, p[split:]...)
	return len(p), nil
}

// flush writes what was kept back.
func (c *Conn) flush() (err error) {
	if len(c.kept) > 0 {
		_, err = c.Conn.Write(c.kept)
	}
	c.kept = c.kept[:0]
	return err
}

// Abort resets a connection, so that the guest cannot take the end for a clean one.
func Abort(conn *net.TCPConn) { _, _ = conn.SetLinger(0), conn.Close() }
