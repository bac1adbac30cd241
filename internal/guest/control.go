package guest

import (
	"context"
	"encoding/binary"
	"net"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Freeze stops every process of the workload.
func (c *Client) Freeze(ctx context.Context, capture Capture) error {
	return c.control(ctx, func() Message { return Message{[]byte(CallFreeze), []byte(capture.ID)} })
}

// Thaw undoes any Freeze.
func (c *Client) Thaw(ctx context.Context, capture Capture) error {
	return c.control(ctx, func() Message { return Message{[]byte(CallThaw), []byte(capture.ID)} })
}

// Connect reaches a port from inside the guest, so that a server bound to its
// loopback answers too. The connection is closed when ctx ends.
func (c *Client) Connect(ctx context.Context, port uint16) (net.Conn, error) {
	return c.openControl(ctx, func() Message { return Message{[]byte(CallConnect), binary.BigEndian.AppendUint16(nil, port)} })
}

func (c *Client) control(ctx context.Context, call func() Message) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	_, err := c.openControl(ctx, call)
	return err
}

// openControl makes a call, and leaves its connection open until ctx ends.
func (c *Client) openControl(ctx context.Context, call func() Message) (net.Conn, error) {
	conn, err := c.dial(ctx, ControlPort)
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	var answer Message
	if err = call().Send(conn); err == nil {
		answer, err = ReadMessage(conn)
	}
	if err == nil && len(answer.Field(0)) == 0 {
		return conn, nil
	}
	if conn.Close(); err != nil {
		return nil, noAnswer(ctx, err)
	}
	return nil, distrusted(api.Problem{Code: api.Code(answer.Field(0)), Detail: string(answer.Field(1))})
}
