package web

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

const (
	// answerPatience is how long an answer waits for memory, before it is passed on and not kept.
	answerPatience = 10 * time.Second
	// smallBytes of a body or an answer need no room: they count as part of the connection.
	smallBytes = 32 << 10
)

var (
	errOverLimit = errors.New("over the limit")
	errNoRoom    = errors.New("the guest's share of memory is used up")
)

// buffers is what an exchange holds of its request and its answer.
type buffers struct {
	// Once the body has been read whole, it is in body or in spooled. reading is true once that has begun.
	body    []byte
	spooled *spooled
	reading bool
	// bodyRoom and answerRoom are what it has taken of the guest's limits.
	bodyRoom, answerRoom int64
}

func (b *buffers) taken() bool { return b.body != nil || b.spooled != nil }

// spoiled reports whether a part of the body was read and thrown away.
func (b *buffers) spoiled() bool { return b.reading && !b.taken() }

// readAll reads r to its end. When the buffer is full, grow is given its length,
// and says how much to add. arrived, if set, is called after each read, and returns
// true to stop early.
func readAll(r io.Reader, limit int, grow func(length int) (more int, err error), arrived func(data []byte) bool) ([]byte, error) {
	data := []byte{}
	for {
		if len(data) == cap(data) {
			more, err := max(len(data), 4<<10), error(nil)
			if len(data) >= smallBytes {
				more, err = grow(len(data))
			}
			if err != nil {
				return data, err
			}
			data = append(make([]byte, 0, len(data)+more), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case len(data) > limit:
			return data, errOverLimit
		case n > 0 && arrived != nil && arrived(data) || err == io.EOF:
			return data, nil
		case err != nil:
			return data, err
		}
	}
}

// fill reads an answer, and takes room for it as it arrives.
func (x *Exchange) fill(r io.Reader, limit int, arrived func(data []byte) bool) ([]byte, error) {
	return readAll(r, limit, func(length int) (int, error) {
		more := min(length, limit+1-length)
		return more, x.MakeAnswerRoom(int64(more))
	}, arrived)
}

// MakeAnswerRoom takes memory for an answer. It goes on when the guest has left,
// since the answer is still wanted for the record.
func (x *Exchange) MakeAnswerRoom(bytes int64) error {
	ctx, cancel := context.WithTimeout(x.gate.Host.Life, answerPatience)
	defer cancel()
	if !x.gate.Limits.Answers.Take(ctx, bytes) {
		return errNoRoom
	}
	x.answerRoom += bytes
	return nil
}

// growBody takes room for all that a body can come to, the first time that it is
// called. Bodies that each waited for a little more could all wait for ever.
func (x *Exchange) growBody(length int) (more int, _ error) {
	most := gate.MaxRequestBytes
	if x.req.ContentLength >= 0 {
		most = int(x.req.ContentLength)
	}
	if x.bodyRoom == 0 {
		ctx, cancel := context.WithTimeout(x.req.Context(), gate.QueueLimit)
		defer cancel()
		if !x.gate.Limits.Bodies.Take(ctx, int64(most)+1) {
			return 0, errNoRoom
		}
		x.bodyRoom = int64(most) + 1
	}
	if x.req.ContentLength < 0 {
		return min(length, most+1-length), nil
	}
	return most + 1 - length, nil
}

// keepBodyRoom gives back the room for the body, but for so many bytes.
func (x *Exchange) keepBodyRoom(bytes int64) {
	spare := max(0, x.bodyRoom-bytes)
	x.gate.Limits.Bodies.Return(spare)
	x.bodyRoom -= spare
}

func (x *Exchange) returnRoom() {
	x.keepBodyRoom(0)
	x.gate.Limits.Answers.Return(x.answerRoom)
	if x.spooled != nil {
		x.spooled.Close()
	}
}
