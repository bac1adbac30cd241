package web

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"strings"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// errRelayed tells ReverseProxy that the guest has had its answer.
var errRelayed = errors.New("already relayed")

// proxy streams a request that the ledger has no part in. It follows no redirect.
func (x *Exchange) proxy() {
	if x.req.ContentLength != 0 && gate.NeedsBody(x.rule, x.req) {
		refusal := x.takeBody("")
		if refusal != nil {
			x.Refuse(refusal)
			return
		}
	}
	verdict := gate.VerdictRead
	if x.kind == policy.Write {
		verdict = gate.VerdictUnrecorded
	}
	leg, req, listener := &authorizing{x: x}, x.req, x.listen()
	if listener != nil {
		defer listener.hangUp()
		req = req.WithContext(listener.ctx)
	}
	(&httputil.ReverseProxy{
		Transport: leg, BufferPool: copyBuffers, ErrorLog: log.New(io.Discard, "", 0),
		FlushInterval: 20 * time.Millisecond,
		Rewrite:       func(r *httputil.ProxyRequest) { x.rewrite(r.Out) },
		ModifyResponse: func(resp *http.Response) error {
			leg.proof.Answered(resp.StatusCode)
			if resp.StatusCode != http.StatusSwitchingProtocols {
				if err := screen(resp, leg.proof, len(leg.proof.Secrets) > 0 || listener.wants(resp)); err != nil {
					return err
				}
			}
			leg.proof.Secrets.Header(resp.Header)
			x.Note(verdict, resp.StatusCode, "")
			if !listener.wants(resp) {
				return nil
			}
			if err := listener.relay(resp); err != nil {
				panic(http.ErrAbortHandler) // as ReverseProxy does when an answer breaks off
			}
			return errRelayed
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			if errors.Is(err, errRelayed) {
				return
			}
			if refusal, ok := errors.AsType[*api.Refusal](err); ok {
				x.Refuse(refusal)
				return
			}
			x.Respond(x.Render(x.proxyFailure(err, leg.proof)))
		},
	}).ServeHTTP(x.w, req)
}

func (x *Exchange) rewrite(out *http.Request) {
	out.URL.Scheme, out.URL.Host, out.URL.User, out.URL.RawQuery = x.scheme, gate.HostPort(x.host, x.port), nil, x.req.URL.RawQuery
	x.attachBody(out)
	// Any other upgrade, to HTTP/2 above all, would carry writes past the ledger.
	if !strings.EqualFold(out.Header.Get("Upgrade"), "websocket") && x.rule.Mode == api.ModeLedger {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
}

// authorizing is the transport of one proxied request, which it sees as upstream will.
type authorizing struct {
	x     *Exchange
	proof gate.Proof
}

func (a *authorizing) RoundTrip(out *http.Request) (*http.Response, error) {
	x, ctx := a.x, out.Context()
	proof, refusal := x.authorize(ctx, x.grant, x.rule, out)
	if refusal != nil && refusal.Code == api.RefusedCredential {
		// The secret may have been rotated a moment ago.
		latest := x.gate.Recheck(ctx)
		if rule := latest.Policy.Match(x.host, x.port); latest != x.grant && gate.SameReach(x.rule, rule) {
			proof, refusal = x.authorize(ctx, latest, rule, out)
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	a.proof = proof
	x.session.hide(proof.Secrets)
	out.GetBody = nil // or the Transport might send a write twice
	if len(proof.Secrets) > 0 {
		askPlain(out.Header)
		// This runs before the proxy's own hook, which passes such headers on.
		out = out.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
				proof.Secrets.Header(http.Header(header))
				return nil
			},
		}))
	}
	// Upstream may answer before it has read everything.
	_ = http.NewResponseController(x.w).EnableFullDuplex()
	return x.transport().RoundTrip(out)
}

// dialError marks a failure that came before anything was sent.
type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

func (x *Exchange) proxyFailure(err error, proof gate.Proof) *api.Refusal {
	// A Transport retries by itself, so a failed dial may not have been its first.
	refusal := gate.Unreachable(x.host, err)
	if _, ok := errors.AsType[dialError](err); ok && (x.kind == policy.Read || refusal.Code == api.RefusedPrivate || !retriable(x.req)) {
		return refusal
	}
	return gate.Refuse(api.RefusedUpstreamFailed, "%s gave no answer (%s), and may have received the request.", x.host, proof.Secrets.String(gate.Cause(err)))
}

func retriable(req *http.Request) bool {
	return idempotencyKey(req.Header) != "" || req.ContentLength == 0
}

// transport returns the pool of connections for the exchange's rule. Pools are
// never shared between rules or guests.
func (x *Exchange) transport() http.RoundTripper {
	if x.socket != nil {
		return x.socket
	}
	if x.standIn != nil {
		return standInTransport{x.standIn, x.rpc}
	}
	if t, ok := x.grant.Pools.Load(x.rule); ok {
		return t.(*http.Transport)
	}
	g, rule := x.grant, x.rule
	dial := func(secure bool) func(context.Context, string, string) (net.Conn, error) {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			host, port := gate.SplitAddress(address)
			conn, err := g.Dial(ctx, rule, host, port)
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
