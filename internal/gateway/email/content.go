package email

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

const (
	// uploadTimeout bounds the reading of a whole message, and again its passing on.
	uploadTimeout = 5 * time.Minute
	// smallBytes of a message need no room: they count as part of the connection.
	smallBytes = 32 << 10
	// maxDiscardBytes is how far a refused message is read, since a client looks at
	// no reply until it has written everything.
	maxDiscardBytes = 4 * gate.MaxRequestBytes
)

var crlf = []byte("\r\n")

// content is a message as upstream is to get it, before its dots are doubled.
type content struct {
	gate *gate.Gate
	data []byte
	// room is what it has taken of the guest's limits.
	room int64
	// refusal is set, and data is dropped, once the message cannot be sent.
	refusal *api.Refusal
}

// read takes a message up to its final dot. If it does not get that far, it reports
// false, and nothing more that the guest says can be trusted to be a command.
func (c *content) read(in *bufio.Reader) (whole bool) {
	atStart, afterCRLF := true, true
	for total := 0; total < maxDiscardBytes; {
		piece, err := readPiece(in)
		if err != nil {
			c.refuse(gate.Refuse(api.RefusedBadRequest, "This message was not sent, because it did not arrive whole: send it again."))
			return false
		}
		total += len(piece)
		text, endsInCRLF := bytes.CutSuffix(piece, crlf)
		text, endsInLF := bytes.CutSuffix(text, []byte("\n"))
		ends := endsInCRLF || endsInLF
		if atStart && ends && string(text) == "." {
			if !afterCRLF || !endsInCRLF {
				c.refuse(malformed("a dot alone on a line needs CRLF on both sides, and this one has a bare LF"))
			}
			c.keepRoom(int64(cap(c.data)))
			return afterCRLF && endsInCRLF
		}
		// After a bare LF, some clients double a dot and some do not.
		if atStart && (afterCRLF || bytes.HasPrefix(text, []byte(".."))) {
			text = bytes.TrimPrefix(text, []byte("."))
		}
		c.add(text, ends)
		atStart, afterCRLF = ends, endsInCRLF
	}
	c.refuse(tooLarge())
	return false
}

// readPiece returns a line, or as much of a long one as is buffered. It never parts
// a CR from what follows it.
func readPiece(in *bufio.Reader) ([]byte, error) {
	piece, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return piece, err
	}
	if kept, cut := bytes.CutSuffix(piece, []byte("\r")); cut {
		return kept, in.UnreadByte()
	}
	return piece, nil
}

func (c *content) add(text []byte, endsLine bool) {
	size := len(c.data) + len(text)
	if endsLine {
		size += len(crlf)
	}
	switch {
	case c.refusal != nil:
	case bytes.ContainsAny(text, "\r\x00"):
		c.refuse(malformed("it has a NUL, or a CR with no LF after it, outside base64 or quoted-printable"))
	case size > gate.MaxRequestBytes:
		c.refuse(tooLarge())
	case size > cap(c.data) && size <= smallBytes:
		c.grow(min(2*size, smallBytes))
	case size > cap(c.data):
		c.grow(min(2*size, gate.MaxRequestBytes))
	}
	if c.refusal != nil {
		return
	}
	c.data = append(c.data, text...)
	if endsLine {
		c.data = append(c.data, crlf...)
	}
}

// grow takes room for all that a message can come to, once it is no longer small.
// Messages that each waited for a little more could all wait for ever.
func (c *content) grow(size int) {
	if size > smallBytes && c.room == 0 {
		ctx, cancel := context.WithTimeout(c.gate.Ctx, gate.QueueLimit)
		defer cancel()
		if !c.gate.Limits.Bodies.Take(ctx, gate.MaxRequestBytes) {
			c.refuse(gate.Busy())
			return
		}
		c.room = gate.MaxRequestBytes
	}
	c.data = append(make([]byte, 0, size), c.data...)
}

// keepRoom gives back the room, but for so many bytes.
func (c *content) keepRoom(size int64) {
	spare := max(0, c.room-size)
	c.gate.Limits.Bodies.Return(spare)
	c.room -= spare
}

// refuse keeps the first reason.
func (c *content) refuse(refusal *api.Refusal) {
	if c.refusal == nil {
		c.refusal, c.data = refusal, nil
		c.keepRoom(0)
	}
}
