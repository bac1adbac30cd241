package s3test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// A Fault is what a Link does to every request.
type Fault int32

// The faults.
const (
	Sound    Fault = iota
	Down           // connections are dropped
	Stalled        // nothing is answered
	CutShort       // answers end halfway through their bodies
)

// A Link is the network between a client and a server.
type Link struct {
	Endpoint string
	// Requests and Bytes count what was asked for, and the bodies of the answers.
	Requests, Bytes atomic.Int64

	fault, delay atomic.Int64
	dialect      atomic.Pointer[Dialect]
}

// Link starts a proxy to the server, until the test ends.
func (s *Server) Link(t testing.TB) *Link {
	t.Helper()
	target, err := url.Parse(s.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	l, transport := new(Link), &http.Transport{MaxIdleConnsPerHost: 128, DisableCompression: true}
	proxy := &httputil.ReverseProxy{
		// The Host header is signed, so it stays.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		Transport:    transport,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(r *http.Response) error {
			l.Bytes.Add(max(r.ContentLength, 0))
			if Fault(l.fault.Load()) == CutShort {
				r.Body = struct {
					io.Reader
					io.Closer
				}{io.LimitReader(r.Body, r.ContentLength/2), r.Body}
			}
			return nil
		},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.Requests.Add(1)
		switch Fault(l.fault.Load()) {
		case Stalled:
			_, _ = io.Copy(io.Discard, r.Body) // or the client's leaving goes unnoticed
			<-r.Context().Done()
			fallthrough
		case Down:
			panic(http.ErrAbortHandler)
		default:
			time.Sleep(time.Duration(l.delay.Load()))
			if answer := l.dialect.Load(); answer == nil || !(*answer)(w, r) {
				proxy.ServeHTTP(w, r)
			}
		}
	}))
	t.Cleanup(func() {
		l.Set(Down)
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	l.Endpoint = server.URL
	return l
}

// Set applies a fault to the requests that follow.
func (l *Link) Set(fault Fault) { l.fault.Store(int64(fault)) }

// Delay holds each request that follows for a while.
func (l *Link) Delay(d time.Duration) { l.delay.Store(int64(d)) }

// A Dialect answers some requests as another S3 service would, and reports whether it has.
type Dialect func(http.ResponseWriter, *http.Request) bool

// Speak offers the requests that follow to d, before the server.
func (l *Link) Speak(d Dialect) { l.dialect.Store(&d) }
