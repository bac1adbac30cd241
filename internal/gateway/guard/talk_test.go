package guard

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2"
)

// A line is some bytes from one side, and whether the guest is waiting after them.
type line struct {
	guest   bool
	bytes   string
	waiting bool
}

func h2(kind http2.FrameType, flags http2.Flags, stream uint32, payload string) string {
	var out bytes.Buffer
	if err := http2.NewFramer(&out, nil).WriteRawFrame(kind, flags, stream, []byte(payload)); err != nil {
		panic(err)
	}
	return out.String()
}

func TestOnlyContentMakesAGuestWaitOrAnswersIt(t *testing.T) {
	const guest, upstream, mask = true, false, "\x81\x81\x81\x81"
	ping := h2(http2.FramePing, 0, 0, "12345678")
	for name, script := range map[string][]line{
		"plain": {{upstream, "hello", false}, {guest, "insert", true}, {upstream, "ok", false}, {guest, ping, true}},
		"websocket": {
			{upstream, "\x89\x00", false}, {guest, "\x8a\x80" + mask, false},
			{guest, "\x81\xfe\x01\x00" + mask + strings.Repeat("\x89", 256), true},
			{upstream, "\x89\x02\x81\x81", true},
			{upstream, "\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x00" + strings.Repeat("\x81", 1<<16), false},
			{guest, "\x8a\x82" + mask + "\x81\x81", false}, {guest, "\x81\x80" + mask, true},
		},
		"http2": {
			{upstream, h2(http2.FrameSettings, 0, 0, ""), false}, {guest, http2.ClientPreface, false}, {guest, ping, false},
			{guest, h2(http2.FrameHeaders, 0, 1, "call") + h2(http2.FrameHeaders, 0, 3, "call"), true},
			{upstream, ping + h2(http2.FrameHeaders, 0, 1, "200"), true},
			{upstream, h2(http2.FrameHeaders, http2.FlagHeadersEndStream, 3, "done"), true},
			{upstream, h2(http2.FrameData, 0, 1, "part"), false},
			{guest, h2(http2.FrameData, 0, 3, "late"), false},
			{guest, h2(http2.FrameData, 0, 1, "more"), true},
			{guest, h2(http2.FrameRSTStream, 0, 1, "\x00\x00\x00\x08"), false},
		},
	} {
		for _, size := range []int{1, 7, 1 << 20} {
			talk := newTalk(name == "websocket")
			for i, l := range script {
				parts := slices.Collect(slices.Chunk([]byte(l.bytes), size))
				if l.bytes == http2.ClientPreface {
					parts = [][]byte{[]byte(l.bytes)}
				}
				for _, part := range parts {
					if l.guest {
						talk.fromGuest(talk.scanGuest(part))
					} else {
						talk.fromUpstream(part)
					}
				}
				if talk.waiting() != l.waiting {
					t.Errorf("%s in parts of %d: after line %d, waiting is %t", name, size, i, !l.waiting)
				}
			}
		}
	}
}

func TestEndlessStreamsTakeBoundedMemoryAndStayUnanswered(t *testing.T) {
	talk := newTalk(false)
	talk.scanGuest([]byte(http2.ClientPreface))
	for stream := uint32(1); stream < 8*maxStreams; stream += 2 {
		talk.fromGuest(talk.scanGuest([]byte(h2(http2.FrameHeaders, 0, stream, "call"))))
	}
	if len(talk.open) > maxStreams+1 {
		t.Errorf("%d streams are kept", len(talk.open))
	}
	for stream := uint32(1); stream < 4*maxStreams; stream += 2 {
		talk.fromUpstream([]byte(h2(http2.FrameHeaders, http2.FlagHeadersEndStream, stream, "done")))
	}
	if !talk.waiting() {
		t.Error("the streams past the limit count as answered")
	}
}
