package web

import (
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/h2"
)

const (
	maxStreams = 100
	// streamWindow is how much of a body may arrive before it is read.
	streamWindow = 64 << 10
	// surplusTimeout bounds the refusal of a stream for which there is no room.
	surplusTimeout = 10 * time.Second
)

func http2Config() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams: maxStreams, MaxReadFrameSize: h2.MaxFrameBytes, WriteByteTimeout: delivery.StallTimeout,
		// Bodies that wait for memory must leave a window for those that have it.
		MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: maxStreams * streamWindow,
	}
}

// stream is what an exchange has in place of a connection, over HTTP/2.
type stream struct {
	*h2.Stream
	// end finishes the answer, after which its ResponseWriter must not be used.
	// reset breaks it off, and may be called at any time.
	end, reset func()
	// owed is true from when a Reply takes the stream until it has given a whole answer.
	owed bool
}

// serveStream runs an exchange beside its handler. net/http ends a stream only when
// the handler returns, and a write goes on until the guest has read that end.
func (s *Server) serveStream(w http.ResponseWriter, req *http.Request, conn *Conn) {
	handled := conn.streams.Handle(req)
	if handled == nil {
		panic(http.ErrAbortHandler)
	}
	ended, broken := make(chan struct{}), make(chan struct{})
	st := &stream{Stream: handled, end: sync.OnceFunc(func() { close(ended) }), reset: sync.OnceFunc(func() { close(broken) })}
	likeHTTP1(req.Header)
	s.gate.Host.Tasks.Go(func() {
		defer handled.Done()
		defer st.end()
		defer func() {
			failure := recover()
			if failure != nil && failure != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
				s.gate.Host.Log.Error("gateway: a request's handler failed", "panic", failure, "stack", string(debug.Stack()))
			}
			if failure != nil || st.owed {
				st.reset()
			}
		}()
		s.serve(w, req, conn, st)
	})

	control := http.NewResponseController(w)
	select {
	case <-ended:
	case <-broken:
		// This resets the stream with INTERNAL_ERROR. After REFUSED_STREAM or
		// GOAWAY, a client would send the request again by itself.
		_ = control.SetWriteDeadline(time.Unix(1, 0))
		<-ended
	}
	// A deadline that was set on a closed stream would keep it in memory.
	_ = control.SetReadDeadline(time.Time{})
	if req.Context().Err() != nil {
		_ = control.SetWriteDeadline(time.Time{})
	}
	select {
	case <-broken:
		panic(http.ErrAbortHandler)
	default:
	}
}

// endStream lets the handler return, and so finishes the answer.
func (x *Exchange) endStream() {
	x.w, x.stream.owed = spent{}, false
	x.stream.end()
}

// spent stands for a ResponseWriter whose handler has returned. A write may yet be planned anew.
type spent struct{}

func (spent) Header() http.Header       { return http.Header{} }
func (spent) WriteHeader(int)           {}
func (spent) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

// likeHTTP1 leaves the headers as net/http does for HTTP/1.1, so that a write has one fingerprint.
func likeHTTP1(h http.Header) {
	h.Del("Host")
	for _, values := range h {
		for i, value := range values {
			values[i] = strings.Trim(value, " \t")
		}
	}
	if h.Get("Pragma") == "no-cache" && h["Cache-Control"] == nil {
		h.Set("Cache-Control", "no-cache")
	}
}

// admitStream refuses what came by HTTP/2 and cannot go on by HTTP/1.1.
func (x *Exchange) admitStream() *api.Refusal {
	switch req := x.req; {
	case x.stream == nil:
	case x.stream.Surplus:
		_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(surplusTimeout))
		return gate.Busy()
	case !httpguts.ValidHeaderFieldName(req.Method) || strings.ContainsAny(req.RequestURI, " \t") || !httpguts.ValidHostHeader(req.Host):
		return gate.Refuse(api.RefusedBadRequest, "This request was not sent, because its method, host or path has a character that HTTP does not allow there: escape it, or leave it out.")
	case x.isGRPC():
		x.rule = x.gate.Grant().Policy.Match(x.host, x.port)
		return gate.Refuse(api.RefusedDenied, "This call was not sent, because gRPC can reach %s only through a guarded tunnel: ask an operator for a rule with mode = \"guarded\", and connect again.", gate.Clip(gate.HostPort(x.host, x.port), 270))
	}
	return nil
}

// cut breaks off the exchange's answer, so that the guest cannot take it for a whole one.
func (x *Exchange) cut() {
	switch {
	case x.call != nil:
		x.session.x.cut()
	case x.stream != nil:
		x.stream.reset()
	default:
		delivery.Abort(x.conn.Raw.TCP)
	}
}
