package web

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

// roomStep is how much of an event needs no room, and how much more it takes at a time.
const roomStep = 32 << 10

var (
	errStreamEnded = errors.New("the session's stream ended before the call's result")
	errLargeEvent  = errors.New("a message that may be the call's result is too large to record")
)

// listener is a GET that may turn out to open a session of MCP's HTTP+SSE transport.
// Only the first event of its answer tells.
type listener struct {
	x *Exchange
	// ctx is for upstream. It ends with the guest's request until detach is called.
	ctx    context.Context
	hangUp context.CancelFunc
	detach func() bool
}

// listen returns nil for a request that can open no session. The caller must call hangUp.
func (x *Exchange) listen() *listener {
	if x.req.Method != http.MethodGet || !x.rule.Uses("mcp") || x.req.Header.Get("Mcp-Session-Id") != "" {
		return nil
	}
	if strings.Contains(x.req.Header.Get("Accept"), eventStream) {
		askPlain(x.req.Header)
	}
	l := &listener{x: x}
	l.ctx, l.hangUp = context.WithCancel(context.WithoutCancel(x.req.Context()))
	l.detach = context.AfterFunc(x.req.Context(), l.hangUp)
	return l
}

func (l *listener) wants(resp *http.Response) bool {
	return l != nil && resp.StatusCode == http.StatusOK && mediaType(resp.Header) == eventStream
}

// relay gives the guest a stream of events, and returns nil if upstream ended it.
func (l *listener) relay(resp *http.Response) error {
	x := l.x
	resp.Header.Del("Content-Length")
	x.writeHead(&api.Response{Status: resp.StatusCode, Header: resp.Header})
	secrets := &redact.Growing{}
	events := &eventReader{x: x, from: bufio.NewReader(secrets.Reader(resp.Body))}
	defer events.returnRoom()
	var (
		passed int64
		event  []byte
		whole  = true
		err    error
	)
	// A server may send comments before its first event.
	for whole && len(eventField(event, "data")) == 0 {
		if err := x.writeNow(event); err != nil {
			return err
		}
		passed += int64(len(event))
		event, whole, err = events.next()
		event = bytes.TrimPrefix(event, []byte("\ufeff"))
	}
	s := newSession(x, event, passed, secrets)
	if whole && s != nil && l.detach() {
		defer context.AfterFunc(x.gate.Host.Life, l.hangUp)()
		return s.run(events, l.hangUp)
	}
	// It is some other stream, which goes on as it is.
	for buf := make([]byte, roomStep); ; {
		if err := x.writeNow(event); err != nil {
			return err
		}
		if err != nil {
			return unlessEOF(err)
		}
		events.returnRoom()
		var n int
		n, err = events.from.Read(buf)
		event = buf[:n]
	}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// eventReader reads server-sent events, within the guest's share of memory.
type eventReader struct {
	x    *Exchange
	from *bufio.Reader
	// room is what the latest event has taken.
	room int64
	// inLine is true if the latest piece ended in the middle of a line.
	inLine bool
}

func (r *eventReader) returnRoom() {
	r.x.gate.Limits.Answers.Return(r.room)
	r.room = 0
}

// piece returns a line or a part of one, which holds until the next call, and whether it ends an event.
func (r *eventReader) piece() (piece []byte, last bool, err error) {
	piece, err = r.from.ReadSlice('\n')
	last = !r.inLine && (string(piece) == "\n" || string(piece) == "\r\n")
	r.inLine = errors.Is(err, bufio.ErrBufferFull)
	if r.inLine {
		err = nil
	}
	return piece, last, err
}

// next returns an event. If it is not whole and there is no error, it is too large to hold.
func (r *eventReader) next() (event []byte, whole bool, _ error) {
	r.returnRoom()
	for {
		piece, last, err := r.piece()
		event = append(event, piece...)
		if last || err != nil || len(event) > gate.MaxAnswerBytes || !r.makeRoom(len(event)) {
			return event, last, err
		}
	}
}

func (r *eventReader) makeRoom(bytes int) bool {
	if int64(bytes) <= r.room+roomStep {
		return true
	}
	ctx, cancel := context.WithTimeout(r.x.gate.Host.Life, answerPatience)
	defer cancel()
	if !r.x.gate.Limits.Answers.Take(ctx, roomStep) {
		return false
	}
	r.room += roomStep
	return true
}
