package web

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/h2"
)

// outlet frames a Reply in one version of HTTP.
type outlet interface {
	// write sends a part of the body, after the head if one is given.
	write(head *api.Response, part []byte, last bool) error
}

// connOutlet writes HTTP/1.1 to a connection that has been taken from net/http.
type connOutlet struct {
	to      *delivery.Delivery
	chunked bool
}

func (o *connOutlet) write(head *api.Response, part []byte, last bool) error {
	var out bytes.Buffer
	if head != nil {
		header := http.Header{"Connection": {"close"}}
		maps.Copy(header, head.Header)
		o.chunked = !last
		if o.chunked {
			header.Set("Transfer-Encoding", "chunked")
		}
		fmt.Fprintf(&out, "HTTP/1.1 %03d %s\r\n", head.Status, http.StatusText(head.Status))
		_ = header.Write(&out) // a Buffer takes everything
		out.WriteString("\r\n")
	}
	switch {
	case !o.chunked:
		out.Write(part)
	case len(part) > 0: // an empty chunk would end the body
		fmt.Fprintf(&out, "%x\r\n%s\r\n", len(part), part)
	}
	if o.chunked && last {
		out.WriteString("0\r\n\r\n")
	}
	if out.Len() == 0 {
		return nil
	}
	_, err := o.to.Write(out.Bytes())
	return err
}

// streamOutlet writes to an HTTP/2 stream, and has echo told whether the guest reads its end.
type streamOutlet struct {
	x    *Exchange
	echo *delivery.Echo
}

func (o streamOutlet) write(head *api.Response, part []byte, last bool) error {
	x := o.x
	if head != nil {
		x.writeHead(head)
	}
	if !last {
		return x.writeNow(part)
	}
	x.stream.Ask(o.echo, h2.End)
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(delivery.StallTimeout))
	// The last byte stays in net/http's buffer, and leaves with the stream's end. A
	// client that has every byte may otherwise reset the stream before that comes.
	split := max(0, len(part)-1)
	if err := x.writeParts(part[:split], part[split:]); err != nil {
		return err
	}
	x.endStream()
	return nil
}

// writeHead gives net/http a head, to which it is to add nothing.
func (x *Exchange) writeHead(head *api.Response) {
	header := x.w.Header()
	header["Content-Type"], header["Date"] = nil, nil
	maps.Copy(header, head.Header)
	x.w.WriteHeader(head.Status)
}

// writeParts writes a little at a time, since a frame is copied whole.
func (x *Exchange) writeParts(parts ...[]byte) error {
	for _, part := range parts {
		for piece := range slices.Chunk(part, copyBufferBytes) {
			if _, err := x.w.Write(piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeNow sends a part of the body through net/http, unless the guest stalls.
func (x *Exchange) writeNow(part []byte) error {
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(time.Now().Add(delivery.StallTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	if err := x.writeParts(part); err != nil {
		return err
	}
	return control.Flush()
}
