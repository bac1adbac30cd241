package guest

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// SetClock gives the guest the host's time. It does nothing if the agent is too old for that.
func (c *Client) SetClock(ctx context.Context) error {
	err := c.Need(ctx, CanSetClock, "")
	if api.HasCode(err, api.CodeIncompatible) {
		return nil
	}
	if err != nil {
		return err
	}
	line, err := c.Dial(ctx)
	if err != nil {
		return err
	}
	defer line.Close()
	return line.call(ctx, Message{[]byte(CallClock), binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano()))})
}

// ParseClock is the agent's side of Client.SetClock.
func ParseClock(m Message) (time.Time, error) {
	if len(m.Field(1)) != 8 {
		return time.Time{}, errBadMessage
	}
	return time.Unix(0, int64(binary.BigEndian.Uint64(m[1]))), nil
}
