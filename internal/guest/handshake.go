package guest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Handshake makes a copy of a guest into an individual, and then thaws it. hostd
// spells out each file, so that the guest has only to write it.
type Handshake struct {
	Time    time.Time
	Entropy []byte
	// Identity is an identity, in JSON.
	Hostname, MachineID, BootID, Identity []byte
	// CACert is set after a boot, for the guest's trust store.
	CACert []byte
}

func (h Handshake) message() Message {
	nanoseconds := binary.BigEndian.AppendUint64(nil, uint64(h.Time.UnixNano()))
	return Message{[]byte(CallHandshake), nanoseconds, h.Entropy, h.Hostname, h.MachineID, h.BootID, h.Identity, h.CACert}
}

// ParseHandshake is the agent's side of Client.Handshake.
func ParseHandshake(m Message) (Handshake, error) {
	if len(m) < 8 || len(m[1]) != 8 {
		return Handshake{}, errBadMessage
	}
	return Handshake{time.Unix(0, int64(binary.BigEndian.Uint64(m[1]))), m[2], m[3], m[4], m[5], m[6], m[7]}, nil
}

// Handshake gives the guest the time, fresh entropy and its identity, resets
// its connections to the outside, and thaws it.
func (c *Client) Handshake(ctx context.Context, who api.Identity, caCert []byte) error {
	line, err := c.Dial(ctx)
	if err != nil {
		return err
	}
	defer line.Close()
	return line.Handshake(ctx, who, caCert)
}

// Handshake is Client.Handshake on a line that was dialled ahead.
func (l *Line) Handshake(ctx context.Context, who api.Identity, caCert []byte) error {
	return l.introduce(ctx, CallHandshake, who, caCert)
}

func (l *Line) introduce(ctx context.Context, call string, who api.Identity, caCert []byte) error {
	if who.GuestMetadata == nil {
		who.GuestMetadata = map[string]string{}
	}
	document, err := json.Marshal(identity(who))
	if err != nil {
		return err
	}
	machineID := sha256.Sum256([]byte(who.SessionID))
	h := Handshake{
		Entropy: make([]byte, 64), CACert: caCert,
		Hostname: hostname(who.Name), MachineID: fmt.Appendf(nil, "%x", machineID[:16]), BootID: newUUID(), Identity: document,
	}
	rand.Read(h.Entropy)
	// The clock is read once the guest has answered the connection, which can take a while.
	h.Time = time.Now()
	message := h.message()
	message[0] = []byte(call)
	return l.call(ctx, message)
}

// hostname turns a session's name into a single DNS label.
func hostname(name string) []byte {
	return []byte(strings.TrimRight(strings.NewReplacer("_", "-", ".", "-").Replace(name), "-"))
}

func newUUID() []byte {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Appendf(nil, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
