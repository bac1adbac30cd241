package http1

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// proxy streams a request that the ledger has no part in. It follows no redirect.
func (x *Exchange) proxy() {
	cred, refusal := x.grant.Credential(x.rule)
	if refusal != nil {
		// The secret may have been rotated a moment ago.
		latest := x.gate.Recheck(x.req.Context())
		if gate.SameReach(x.rule, latest.Policy.Match(x.host, x.port)) {
			cred, refusal = latest.Credential(latest.Policy.Match(x.host, x.port))
		}
	}
	if refusal != nil {
		x.Refuse(refusal)
		return
	}
	verdict := gate.VerdictRead
	if x.kind == policy.Write {
		verdict = gate.VerdictUnrecorded
	}
	// Upstream may answer before it has read everything.
	_ = http.NewResponseController(x.w).EnableFullDuplex()
	(&httputil.ReverseProxy{
		Transport: x.transport(), BufferPool: copyBuffers, ErrorLog: log.New(io.Discard, "", 0),
		FlushInterval: 20 * time.Millisecond,
		Rewrite:       func(r *httputil.ProxyRequest) { x.rewrite(r.Out, cred) },
		ModifyResponse: func(resp *http.Response) error {
			if resp.StatusCode != http.StatusSwitchingProtocols {
				if err := screen(resp, cred, len(cred.Secrets) > 0); err != nil {
					return err
				}
			}
			cred.Secrets.Header(resp.Header)
			x.Note(verdict, resp.StatusCode, "")
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			x.Respond(x.Render(x.proxyFailure(err, cred)))
		},
	}).ServeHTTP(x.w, x.req)
}

func (x *Exchange) rewrite(out *http.Request, cred gate.Credential) {
	out.URL.Scheme, out.URL.Host, out.URL.User, out.URL.RawQuery = x.scheme, gate.HostPort(x.host, x.port), nil, x.req.URL.RawQuery
	if len(x.body) > 0 {
		out.Body, out.ContentLength, out.TransferEncoding = io.NopCloser(bytes.NewReader(x.body)), int64(len(x.body)), nil
	} else if x.body != nil {
		out.Body, out.ContentLength, out.TransferEncoding = nil, 0, nil
	}
	// Any other upgrade, to HTTP/2 above all, would carry writes past the ledger.
	if !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") && x.rule.Mode == api.ModeLedger {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	if len(cred.Secrets) > 0 {
		askPlain(out.Header)
	}
	addCredential(out.Header, cred)
}

func addCredential(h http.Header, c gate.Credential) {
	if c.Header != "" {
		h.Set(c.Header, c.Value)
	}
}

// askPlain asks for an answer that can be searched for secrets and replayed to
// any client. It adds no header, since one may not have been signed.
func askPlain(h http.Header) {
	if h.Get("Accept-Encoding") != "" {
		h.Set("Accept-Encoding", "identity")
	}
}

// screen takes secrets out of a response's body, which it first inflates if
// that is wanted and upstream compressed it regardless.
func screen(resp *http.Response, cred gate.Credential, inflate bool) error {
	resp.Header.Del("Alt-Svc") // no other protocol reaches the gateway
	var body io.Reader = resp.Body
	whole := resp.Body != http.NoBody && resp.StatusCode != http.StatusPartialContent
	if inflate && whole && strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") {
		plain, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		body, resp.ContentLength = plain, -1
		resp.Header.Del("Content-Encoding")
		resp.Header.Del("Content-Length")
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{cred.Secrets.Reader(body), resp.Body}
	return nil
}

// dialError marks a failure that came before anything was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func (x *Exchange) proxyFailure(err error, cred gate.Credential) *api.Refusal {
	// A Transport retries by itself, so a failed dial may not have been its first.
	refusal := gate.Unreachable(x.host, err)
	if _, ok := errors.AsType[dialError](err); ok && (x.kind == policy.Read || refusal.Code == api.RefusedPrivate || !retriable(x.req)) {
		return refusal
	}
	return gate.Refuse(api.RefusedUpstreamFailed, "%s gave no answer (%s), and may have received the request.", x.host, cred.Secrets.String(gate.Cause(err)))
}

func retriable(req *http.Request) bool {
	return idempotencyKey(req.Header) != "" || req.ContentLength == 0
}

// transport returns the pool of connections for the exchange's rule. Pools are
// never shared between rules or guests.
func (x *Exchange) transport() http.RoundTripper {
	if x.standIn != nil {
		return standInTransport{x.standIn, x.rpc}
	}
	if t, ok := x.grant.Pools.Load(x.rule); ok {
		return t.(*http.Transport)
	}
	shared, g, rule := x.gate.Host, x.grant, x.rule
	dial := func(secure bool) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			host, portText, _ := net.SplitHostPort(address) // rewrite made it
			port, _ := strconv.ParseUint(portText, 10, 16)
			conn, err := shared.Dial(ctx, rule, host, uint16(port))
			if err == nil && secure {
				conn, err = gate.Handshake(ctx, conn, g.TLSConfig(rule, host, "http/1.1"))
			}
			if err != nil {
				return nil, dialError{err}
			}
			return conn, nil
		}
	}
	t, _ := g.Pools.LoadOrStore(rule, &http.Transport{
		DialContext: dial(false), DialTLSContext: dial(true), DisableCompression: true,
		MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
		MaxResponseHeaderBytes: maxAnswerHeadBytes, ExpectContinueTimeout: time.Second,
	})
	return t.(*http.Transport)
}

type bufferPool struct{ pool sync.Pool }

const copyBufferBytes = 64 << 10

var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new([copyBufferBytes]byte) }}}

func (b *bufferPool) Get() []byte    { return b.pool.Get().(*[copyBufferBytes]byte)[:] }
func (b *bufferPool) Put(buf []byte) { b.pool.Put((*[copyBufferBytes]byte)(buf)) }
