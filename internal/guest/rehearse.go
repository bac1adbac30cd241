package guest

import (
	"context"
	"io"
	"net"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// nobody is the identity of a guest that waits in a pool.
var nobody = api.Identity{Name: "waiting"}

// Rehearse has a frozen guest run the code that a handshake, a tunnel and a command
// will need, so that it is fetched and mapped by then. None of the workload runs.
// It returns a line for the handshake, which outlasts any pause.
func (c *Client) Rehearse(ctx context.Context) (*Line, error) {
	defer c.Close()
	able, err := c.Abilities(ctx)
	if err != nil {
		return nil, err
	}
	// The second time takes the paths that only a guest at rest does.
	for range 2 {
		if slices.Contains(able, CanRehearse) {
			if err := c.rehearseHandshake(ctx); err != nil {
				return nil, err
			}
			c.echo(ctx)
		} else if conn, err := c.Connect(ctx, ControlPort); err == nil {
			conn.Close() // the agent has turned it away
		}
	}
	_, _ = c.Start(ctx, api.NewID("cmd"), api.CommandCreate{Command: []string{"/proc/no-such-program"}}) // it is meant to fail
	line, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if tcp, ok := line.conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAlive(false) // a paused guest answers no probe. At worst the handshake fails
	}
	return line, nil
}

func (c *Client) rehearseHandshake(ctx context.Context) error {
	line, err := c.Dial(ctx)
	if err != nil {
		return err
	}
	defer line.Close()
	return line.introduce(ctx, CallRehearse, nobody, nil)
}

// echo passes over failures, since a guest may have set up its loopback in any way.
func (c *Client) echo(ctx context.Context) {
	line, err := c.Dial(ctx)
	if err != nil {
		return
	}
	defer line.Close()
	defer context.AfterFunc(ctx, line.Close)()
	if line.call(ctx, Message{[]byte(CallEcho)}) != nil {
		return
	}
	for _, size := range []int{100, 8 << 10} {
		data := make([]byte, size)
		_, _ = line.conn.Write(data)
		_, _ = io.ReadFull(line.conn, data)
	}
}
