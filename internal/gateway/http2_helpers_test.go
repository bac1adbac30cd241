package gateway_test

import (
	"bytes"
	"context"
	"net"
	"net/http"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const plainCharges = "http://" + payHost + "/v1/charges"

// onlyHTTP2 gives a guest a client that speaks nothing else, with or without TLS.
func onlyHTTP2(g *guest) *guest {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	g.Client.Transport = &http.Transport{DialContext: g.Dial, TLSClientConfig: g.TLS.Clone(), Protocols: &protocols}
	return g
}

// framed is a cleartext HTTP/2 client that does only what its test says.
type framed struct {
	*http2.Framer
	conn   net.Conn
	opened uint32
}

func (w world) dialFramed(g *guest, settings ...http2.Setting) *framed {
	conn := must(g.Dial(context.Background(), "tcp", payHost+":80"))
	w.t.Cleanup(func() { _ = conn.Close() })
	f := &framed{Framer: http2.NewFramer(conn, conn), conn: conn}
	f.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	must(conn.Write([]byte(http2.ClientPreface)))
	check(f.WriteSettings(settings...))
	until(f, (*http2.SettingsFrame).IsAck)
	return f
}

// open starts a request, and returns its stream. An empty body ends it at once.
func (f *framed) open(method, path, body string, headers ...string) uint32 {
	id := 2*f.opened + 1
	f.opened++
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	headers = append([]string{":method", method, ":scheme", "http", ":authority", payHost, ":path", path, "content-type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		check(encoder.WriteField(hpack.HeaderField{Name: headers[i], Value: headers[i+1], Sensitive: true}))
	}
	check(f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: body == ""}))
	if body != "" {
		check(f.WriteData(id, true, []byte(body)))
	}
	return id
}

func (f *framed) post(body string) uint32 { return f.open("POST", "/v1/charges", body) }

// until reads up to the first frame of a type that is wanted.
func until[F http2.Frame](f *framed, wanted func(F) bool) F {
	for {
		if frame, ok := must(f.ReadFrame()).(F); ok && wanted(frame) {
			return frame
		}
	}
}

func (f *framed) head() *http2.MetaHeadersFrame {
	return until(f, func(*http2.MetaHeadersFrame) bool { return true })
}

// readAnswer reads up to the PING that follows an answer.
func (f *framed) readAnswer() [8]byte {
	return until(f, func(p *http2.PingFrame) bool { return !p.IsAck() }).Data
}

// sync returns once the gateway has read all that was written.
func (f *framed) sync() {
	check(f.WritePing(false, [8]byte{}))
	until(f, (*http2.PingFrame).IsAck)
}

// again sends the order over HTTP/1.1, as post does over HTTP/2.
func again(g *guest) reply { return postTo(g, plainCharges, order) }
