package guard

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/net/http2"
)

type kind int

const (
	// control keeps a connection going, and says nothing.
	control kind = iota
	headers
	data
	reset
)

// frame is what a header says of the bytes that follow it.
type frame struct {
	kind   kind
	stream uint32
	// last is true if its sender has no more for the stream.
	last   bool
	length uint64
}

// speaks reports whether a guest's frame could have an effect.
func (f frame) speaks() bool { return f.kind == headers || f.kind == data }

// scanner finds the frames in one direction of a connection. It keeps no payload.
type scanner struct {
	// parse reports false until a header is whole.
	parse func(header []byte) (frame, bool)

	header []byte
	// current has left bytes of its payload to come.
	current frame
	left    uint64
}

// scan returns the frames that p has a part of, but for control frames. To a nil
// scanner, everything is data.
func (s *scanner) scan(p []byte) (frames []frame) {
	if s == nil {
		return []frame{{kind: data}}
	}
	for len(p) > 0 {
		if s.left == 0 {
			s.header, p = append(s.header, p[0]), p[1:]
			next, whole := s.parse(s.header)
			if !whole {
				continue
			}
			s.header, s.current, s.left = s.header[:0], next, next.length
		}
		n := min(s.left, uint64(len(p)))
		s.left, p = s.left-n, p[n:]
		if s.current.kind != control {
			frames = append(frames, s.current)
		}
	}
	return frames
}

// webSocketFrame follows section 5.2 of RFC 6455.
func webSocketFrame(header []byte) (f frame, whole bool) {
	const controlBit, maskBit, maskBytes = 0x08, 0x80, 4
	if len(header) < 2 {
		return f, false
	}
	f.length = uint64(header[1] &^ maskBit)
	switch extended := header[2:]; {
	case f.length == 126 && len(extended) == 2:
		f.length = uint64(binary.BigEndian.Uint16(extended))
	case f.length == 127 && len(extended) == 8:
		f.length = binary.BigEndian.Uint64(extended)
	case f.length >= 126:
		return f, false
	}
	if header[1]&maskBit != 0 {
		f.length += maskBytes
	}
	if header[0]&controlBit == 0 {
		f.kind = data
	}
	return f, true
}

func http2Frame(header []byte) (f frame, whole bool) {
	const headerBytes = 9
	if len(header) < headerBytes {
		return f, false
	}
	h, _ := http2.ReadFrameHeader(bytes.NewReader(header)) // it fails only for too few bytes
	f.stream, f.length = h.StreamID, uint64(h.Length)
	switch h.Type {
	case http2.FrameData:
		f.kind, f.last = data, h.Flags.Has(http2.FlagDataEndStream)
	case http2.FrameHeaders:
		f.kind, f.last = headers, h.Flags.Has(http2.FlagHeadersEndStream)
	case http2.FrameContinuation:
		f.kind = headers
	case http2.FrameRSTStream:
		f.kind = reset
	}
	return f, true
}
