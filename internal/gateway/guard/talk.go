package guard

import (
	"bytes"
	"slices"

	"golang.org/x/net/http2"
)

// maxStreams bounds the streams of one connection that are told apart.
const maxStreams = 1024

// talk knows whether a guest is waiting for an answer, which it is if it spoke last.
//
// Most protocols are one stream, and every byte is speech. But WebSockets and HTTP/2
// chatter while idle, and a pong or an acknowledgement is neither a request nor an
// answer. So where their frames can be seen, only those with content count.
type talk struct {
	// guest and upstream are nil where there are no frames.
	guest, upstream *scanner
	// known is false until a tunnel's guest has shown whether it speaks HTTP/2.
	known bool

	// open has the streams that can still be answered, and unanswered those of them
	// on which the guest spoke last. Stream 0 is the connection as a whole.
	open, unanswered map[uint32]bool
	newest           uint32
}

func newTalk(webSocket bool) *talk {
	t := &talk{open: map[uint32]bool{0: true}, unanswered: map[uint32]bool{}}
	if webSocket {
		t.guest, t.upstream, t.known = &scanner{parse: webSocketFrame}, &scanner{parse: webSocketFrame}, true
	} else {
		t.upstream = &scanner{parse: http2Frame} // a server may send frames before the guest's preface
	}
	return t
}

// Speech returns a function that is given all of a guest's bytes in turn, and reports
// whether a guard would need an action for them.
func Speech(webSocket bool) func([]byte) bool {
	t := newTalk(webSocket)
	return func(p []byte) bool { return slices.ContainsFunc(t.scanGuest(p), frame.speaks) }
}

func (t *talk) waiting() bool { return len(t.unanswered) > 0 }

// scanGuest returns what to give fromGuest, if p is passed on.
func (t *talk) scanGuest(p []byte) []frame {
	switch {
	case t.known:
	case bytes.HasPrefix(p, []byte(http2.ClientPreface)):
		t.guest = &scanner{parse: http2Frame, left: uint64(len(http2.ClientPreface))}
	default:
		t.upstream = nil
	}
	t.known = true
	return t.guest.scan(p)
}

func (t *talk) fromGuest(frames []frame) {
	for _, f := range frames {
		if f.kind == headers && f.stream > t.newest && t.open[0] {
			t.newest = f.stream
			if len(t.open) > maxStreams {
				f.stream = 0 // which HTTP/2 never answers
			}
			t.open[f.stream] = true
		}
		if f.kind == reset {
			t.close(f.stream)
		} else if t.open[f.stream] {
			t.unanswered[f.stream] = true
		}
	}
}

// fromUpstream reports whether p has any speech.
func (t *talk) fromUpstream(p []byte) bool {
	frames := t.upstream.scan(p)
	if !t.known {
		return true
	}
	for _, f := range frames {
		if f.kind == reset || f.last {
			t.close(f.stream)
		} else if f.kind == data {
			delete(t.unanswered, f.stream)
		}
	}
	return len(frames) > 0
}

func (t *talk) close(stream uint32) {
	if stream != 0 {
		delete(t.open, stream)
		delete(t.unanswered, stream)
	}
}

// hangUp says that upstream will answer nothing more.
func (t *talk) hangUp() {
	clear(t.open)
	clear(t.unanswered)
}
