package guest

import (
	"bytes"
	"reflect"
	"testing"
	"time"
)

func TestAHandshakeKeepsItsWireFormat(t *testing.T) {
	sent := Handshake{
		Time: time.Unix(0, 258), Entropy: []byte("e"),
		Hostname: []byte("h"), MachineID: []byte("m"), BootID: []byte("b"), Identity: []byte("{}"), CACert: []byte{},
	}
	const wire = "\x00\x00\x00\x37" + "\x00\x00\x00\x09handshake" + "\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x01\x02" +
		"\x00\x00\x00\x01e\x00\x00\x00\x01h\x00\x00\x00\x01m\x00\x00\x00\x01b\x00\x00\x00\x02{}\x00\x00\x00\x00"
	var stream bytes.Buffer
	if err := sent.message().Send(&stream); err != nil || stream.String() != wire {
		t.Fatalf("sent %q, %v", &stream, err)
	}
	stream.WriteString("a tunnel's first bytes")
	m, err := ReadMessage(&stream)
	if err != nil || stream.String() != "a tunnel's first bytes" {
		t.Fatalf("left %q, %v", &stream, err)
	}
	if got, err := ParseHandshake(m); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	for what, wire := range map[string]string{
		"too large":            "\xff\xff\xff\xff",
		"cut short":            "\x00\x00\x00\x08\x00\x00\x00\x04",
		"half a length":        "\x00\x00\x00\x02\x00\x00",
		"a field past the end": "\x00\x00\x00\x05\xff\xff\xff\xffx",
		"too many fields":      "\x00\x00\x00\x44" + string(make([]byte, 0x44)),
	} {
		if m, err := ReadMessage(bytes.NewBufferString(wire)); err == nil {
			t.Errorf("%s: read %q", what, m)
		}
	}
}
