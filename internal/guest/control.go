package guest

import (
	"context"
	"encoding/binary"
	"net"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Line is a connection for one control call, or for a freeze and then its thaw,
// so that a pause need not wait for another. A call that fails closes it.
type Line struct{ conn net.Conn }

// Dial returns a Line, which the caller must close.
func (c *Client) Dial(ctx context.Context) (*Line, error) {
	conn, err := c.dial(ctx, ControlPort)
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	return &Line{conn}, nil
}

// Close can be repeated.
func (l *Line) Close() { l.conn.Close() }

// Freeze stops every process of the workload.
func (l *Line) Freeze(ctx context.Context, capture Capture) error {
	return l.call(ctx, Message{[]byte(CallFreeze), []byte(capture.ID)})
}

// Thaw undoes any Freeze, on this Line or another.
func (l *Line) Thaw(ctx context.Context, capture Capture) error {
	return l.call(ctx, Message{[]byte(CallThaw), []byte(capture.ID)})
}

// Connect reaches a port from inside the guest, so that a server bound to its
// loopback answers too. The connection is closed when ctx ends.
func (c *Client) Connect(ctx context.Context, port uint16) (net.Conn, error) {
	line, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	if err := line.call(ctx, Message{[]byte(CallConnect), binary.BigEndian.AppendUint16(nil, port)}); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, line.Close)
	return line.conn, nil
}

// ask makes a call that has no arguments, on a Line of its own.
func (c *Client) ask(ctx context.Context, name string) (Message, error) {
	line, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer line.Close()
	return line.exchange(ctx, Message{[]byte(name)})
}

func (l *Line) call(ctx context.Context, call Message) error {
	_, err := l.exchange(ctx, call)
	return err
}

// exchange returns the call's results.
func (l *Line) exchange(ctx context.Context, call Message) (Message, error) {
	return l.exchangeUpTo(ctx, call, maxAnswerBytes)
}

func (l *Line) exchangeUpTo(ctx context.Context, call Message, answerBytes uint32) (Message, error) {
	defer context.AfterFunc(ctx, l.Close)()
	var answer Message
	err := call.Send(l.conn)
	if err == nil {
		answer, err = readMessage(l.conn, answerBytes)
	}
	if err == nil && len(answer.Field(0)) == 0 {
		return answer[min(1, len(answer)):], nil
	}
	l.Close()
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	return nil, distrusted(Problem{Code: api.Code(answer.Field(0)), Detail: string(answer.Field(1))})
}
