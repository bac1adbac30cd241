package h2

import (
	"bytes"
	"encoding/binary"
	"time"

	"golang.org/x/net/http2"
)

// corkLimit is how long a head waits for a body that flow control may be keeping back.
const corkLimit = 50 * time.Millisecond

// Write passes on whole frames, with a PING after each that ends an answer.
func (c *Conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.partial = append(c.partial, p...)
	var out bytes.Buffer
	for len(c.partial) >= frameHeaderBytes {
		h, _ := http2.ReadFrameHeader(bytes.NewReader(c.partial)) // it fails only for too few bytes
		size := frameHeaderBytes + int(h.Length)
		if len(c.partial) < size {
			break
		}
		frame := c.partial[:size]
		out.Write(c.corked)
		c.partial, c.corked = c.partial[size:], nil
		ping, bodyIsReady := c.said(h)
		if bodyIsReady {
			c.cork(frame)
			continue
		}
		out.Write(frame)
		if ping != 0 {
			_ = http2.NewFramer(&out, nil).WritePing(false, [8]byte(binary.BigEndian.AppendUint64(nil, ping))) // a Buffer takes everything
		}
	}
	if len(c.partial) == 0 {
		c.partial = nil
	}
	if out.Len() == 0 {
		return len(p), nil
	}
	if _, err := c.Conn.Write(out.Bytes()); err != nil {
		return 0, err
	}
	return len(p), nil
}

// cork has a short answer leave in one piece. Otherwise a client that wants only the
// status would reset the stream before the body came.
func (c *Conn) cork(head []byte) {
	c.corked = head
	if c.uncork != nil {
		c.uncork.Reset(corkLimit)
		return
	}
	c.uncork = time.AfterFunc(corkLimit, func() {
		c.writing.Lock()
		defer c.writing.Unlock()
		if c.corked != nil {
			_, _ = c.Conn.Write(c.corked) // the next write fails too
			c.corked = nil
		}
	})
}

// said notes a frame that is about to leave. It returns the PING that must follow, or
// 0, and whether the frame is the head of an answer whose body is ready.
func (c *Conn) said(h http2.FrameHeader) (ping uint64, bodyIsReady bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.streams[h.StreamID]
	if s == nil {
		return 0, false
	}
	switch h.Type {
	case http2.FrameRSTStream:
		c.closeStream(s.id)
		return 0, false
	case http2.FrameData:
		s.sent += int64(h.Length) // net/http pads nothing
		s.ending = h.Flags.Has(http2.FlagDataEndStream)
	case http2.FrameHeaders:
		s.ending = h.Flags.Has(http2.FlagHeadersEndStream)
	}
	if h.Type != http2.FrameData && !endsHeaders(h) {
		return 0, false
	}
	for _, p := range c.proofs {
		switch {
		case p.stream != s.id || p.pinged():
		case s.ending || s.sent >= p.upTo:
			if ping == 0 {
				c.pings++
				ping = c.pings
			}
			p.ping = ping
		case h.Type == http2.FrameHeaders:
			bodyIsReady = true
		}
	}
	if s.ending {
		c.closeStream(s.id)
	}
	return ping, bodyIsReady
}
