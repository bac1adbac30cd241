package h2

import (
	"bytes"
	"encoding/binary"
	"io"
	"strconv"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
)

// streamHeader is added to each request, since net/http tells no handler its stream.
const streamHeader = "cairn-stream"

func (c *Conn) Read(p []byte) (int, error) {
	for c.in.Len() == 0 {
		if err := c.readFrame(); err != nil {
			c.hungUp()
			return 0, err
		}
	}
	return c.in.Read(p)
}

// readFrame notes what the guest's next frame says, and puts it in c.in.
func (c *Conn) readFrame() error {
	h, err := http2.ReadFrameHeader(c.from)
	if err != nil {
		return err
	}
	if h.Length > MaxFrameBytes {
		return http2.ErrFrameTooLarge
	}
	payload := make([]byte, h.Length)
	if _, err := io.ReadFull(c.from, payload); err != nil {
		return err
	}
	c.heard(h, payload)
	if h.Type == http2.FrameGoAway {
		// The gateway starts no streams, so this asks nothing of it. net/http would
		// reply, and a reply to a closed socket turns a clean close into a reset.
		return nil
	}
	if h.Type == http2.FrameHeaders && h.StreamID > c.newest {
		c.newest, c.untagged = h.StreamID, true
		if err := c.openStream(h.StreamID); err != nil {
			return err
		}
	}
	framer := http2.NewFramer(&c.in, nil)
	if !c.untagged || h.StreamID != c.newest || !endsHeaders(h) {
		return framer.WriteRawFrame(h.Type, h.Flags, h.StreamID, payload)
	}
	c.untagged = false
	if err := framer.WriteRawFrame(h.Type, h.Flags&^http2.FlagHeadersEndHeaders, h.StreamID, payload); err != nil {
		return err
	}
	return framer.WriteContinuation(h.StreamID, true, tag(h.StreamID))
}

func endsHeaders(h http2.FrameHeader) bool {
	return (h.Type == http2.FrameHeaders || h.Type == http2.FrameContinuation) && h.Flags.Has(http2.FlagHeadersEndHeaders)
}

// tag is marked as sensitive, which keeps it out of the table that both sides compress by.
func tag(id uint32) []byte {
	var block bytes.Buffer
	field := hpack.HeaderField{Name: streamHeader, Value: strconv.FormatUint(uint64(id), 10), Sensitive: true}
	_ = hpack.NewEncoder(&block).WriteField(field) // a Buffer takes everything
	return block.Bytes()
}

// heard settles the answers that a frame speaks of.
func (c *Conn) heard(h http2.FrameHeader, payload []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case h.Type == http2.FrameRSTStream:
		// The code says nothing: Node gives up with NO_ERROR.
		c.settle(func(p *proof) bool { return p.stream == h.StreamID }, false)
		c.closeStream(h.StreamID)
	case h.Type == http2.FramePing && h.Flags.Has(http2.FlagPingAck) && len(payload) == 8:
		c.settle(func(p *proof) bool { return p.pinged() && p.ping == binary.BigEndian.Uint64(payload) }, true)
	case h.Type == http2.FrameGoAway && len(payload) >= 8 && http2.ErrCode(binary.BigEndian.Uint32(payload[4:])) != http2.ErrCodeNo:
		c.settle(func(*proof) bool { return true }, false)
	}
}

// hungUp judges the answers that were not echoed by how the guest closes the
// connection. That must be done before net/http closes the gateway's side.
func (c *Conn) hungUp() {
	c.writing.Lock() // so that each PING that is noted has been written
	c.mu.Lock()
	c.over = true
	c.settle(func(p *proof) bool { return !p.pinged() }, false)
	unsettled := len(c.proofs)
	c.mu.Unlock()
	c.writing.Unlock()
	if unsettled == 0 {
		return
	}
	_, clean := delivery.AwaitClose(c.tcp)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settle(func(*proof) bool { return true }, clean)
}
