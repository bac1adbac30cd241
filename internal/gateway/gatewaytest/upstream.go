package gatewaytest

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
)

// PublicAddress is what a name resolves to unless a test says otherwise. It is
// reserved for documentation, and nothing is ever sent to it.
var PublicAddress = netip.MustParseAddr("203.0.113.1")

// Upstream plays the outside world, at ports 80 and 443 of every name. Its
// certificate is for example.com and *.example.com.
type Upstream struct {
	CACert string
	dir    string
	// certificates are for the servers that a test adds.
	certificates []tls.Certificate

	mu        sync.Mutex
	handler   http.Handler
	effects   []Effect
	ports     map[uint16]string
	addresses map[string][]netip.Addr
	dialed    []netip.AddrPort
}

// Effect is a request that upstream acted on.
type Effect struct {
	Method, Host, URI, Body string
	Header                  http.Header
}

func newUpstream(t testing.TB) *Upstream {
	u := &Upstream{dir: t.TempDir(), addresses: map[string][]netip.Addr{}}
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.mu.Lock()
		handler := u.handler
		u.mu.Unlock()
		handler.ServeHTTP(w, r)
	})
	u.Handle(u.Act)
	plain, secure := httptest.NewServer(serve), httptest.NewUnstartedServer(serve)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	u.ports = map[uint16]string{80: plain.Listener.Addr().String(), 443: secure.Listener.Addr().String()}
	u.CACert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	u.certificates = secure.TLS.Certificates
	return u
}

// Handle replaces what upstream does with a request, which is Act at first.
func (u *Upstream) Handle(handler http.HandlerFunc) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.handler = handler
}

// Act counts any request but a GET as an effect, and answers with its number.
func (u *Upstream) Act(w http.ResponseWriter, r *http.Request) {
	n := 0
	if r.Method != http.MethodGet {
		n = u.Count(r)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"effect":%d}`, n)
}

// Count notes an effect, and returns its number, from 1. The body can still be
// read. A request that did not arrive whole has no effect, and ends its handler.
func (u *Upstream) Count(r *http.Request) int {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.effects = append(u.effects, Effect{Method: r.Method, Host: r.Host, URI: r.RequestURI, Body: string(body), Header: r.Header})
	return len(u.effects)
}

// Effects returns them in order.
func (u *Upstream) Effects() []Effect {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clip(u.effects)
}

// Listen has connections to a port, at any name, go to one of the test's listeners.
func (u *Upstream) Listen(port uint16, l net.Listener) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ports[port] = l.Addr().String()
}

// Name makes a name resolve to addresses.
func (u *Upstream) Name(host string, addresses ...netip.Addr) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.addresses[host] = addresses
}

// Dialed returns where gateways have asked to connect.
func (u *Upstream) Dialed() []netip.AddrPort {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clip(u.dialed)
}

func (u *Upstream) resolve(_ context.Context, host string) ([]netip.Addr, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if addresses, ok := u.addresses[host]; ok {
		return addresses, nil
	}
	return []netip.Addr{PublicAddress}, nil
}

func (u *Upstream) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	u.mu.Lock()
	u.dialed = append(u.dialed, to)
	local, ok := u.ports[to.Port()]
	u.mu.Unlock()
	if !ok {
		return nil, fmt.Errorf("nothing listens on port %d", to.Port())
	}
	return new(net.Dialer).DialContext(ctx, "tcp", local)
}
