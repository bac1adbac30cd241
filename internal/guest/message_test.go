package guest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAHandshakeKeepsItsWireFormat(t *testing.T) {
	sent := Handshake{
		Time: time.Unix(0, 258), Entropy: []byte("e"),
		Hostname: []byte("h"), MachineID: []byte("m"), BootID: []byte("b"), Identity: []byte("{}"), CACert: []byte{},
	}
	const wire = "\x01\x00\x00\x00\x37" + "\x00\x00\x00\x09handshake" + "\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x01\x02" +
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

// Snapshots hold agents that read and write exactly these bytes.
func TestCallsAndAnswersKeepTheirWireFormat(t *testing.T) {
	const (
		freeze  = "\x01\x00\x00\x00\x0f\x00\x00\x00\x06freeze\x00\x00\x00\x01c"
		thaw    = "\x01\x00\x00\x00\x0d\x00\x00\x00\x04thaw\x00\x00\x00\x01c"
		connect = "\x01\x00\x00\x00\x11\x00\x00\x00\x07connect\x00\x00\x00\x02\x1f\x90"
		done    = "\x01\x00\x00\x00\x00"
	)
	onLine := func(call func(*Line, context.Context, Capture) error) func(*Client) error {
		return func(c *Client) error {
			line, err := c.Dial(t.Context())
			if err != nil {
				return err
			}
			defer line.Close()
			return call(line, t.Context(), Capture{ID: "c"})
		}
	}
	calls := map[string]func(*Client) error{
		freeze:  onLine((*Line).Freeze),
		thaw:    onLine((*Line).Thaw),
		connect: func(c *Client) error { _, err := c.Connect(t.Context(), 8080); return err },
	}
	for _, c := range []struct{ call, answer, want string }{
		{freeze, done, "<nil>"},
		{thaw, done, "<nil>"},
		{connect, done, "<nil>"},
		{freeze, "\x01\x00\x00\x00\x0e\x00\x00\x00\x01x\x00\x00\x00\x05no\x1bgo", "no go"},
		{thaw, "\x02\x00\x00\x00\x00", "version 2"},
	} {
		ours, agents := net.Pipe()
		heard := make(chan string, 1)
		go func() {
			defer agents.Close()
			call := make([]byte, 100)
			n, _ := agents.Read(call)
			heard <- string(call[:n])
			_, _ = io.WriteString(agents, c.answer)
		}()
		err := calls[c.call](NewClient(func(_ context.Context, port uint16) (net.Conn, error) {
			if port != 15002 {
				t.Errorf("dialled port %d", port)
			}
			return ours, nil
		}))
		if call := <-heard; call != c.call || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("sent %q and got %v, want %q and %q", call, err, c.call, c.want)
		}
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	for what, wire := range map[string]string{
		"too large":            "\x01\xff\xff\xff\xff",
		"cut short":            "\x01\x00\x00\x00\x08\x00\x00\x00\x04",
		"half a length":        "\x01\x00\x00\x00\x02\x00\x00",
		"a field past the end": "\x01\x00\x00\x00\x05\xff\xff\xff\xffx",
		"too many fields":      "\x01\x00\x00\x00\x44" + string(make([]byte, 0x44)),
	} {
		if m, err := ReadMessage(bytes.NewBufferString(wire)); err == nil {
			t.Errorf("%s: read %q", what, m)
		}
	}
}
