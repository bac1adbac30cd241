package continuation

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// upstream plays an outside service, on loopback and over TLS.
type upstream struct {
	t       *testing.T
	rule    api.EgressRule
	cert    tls.Certificate
	handler atomic.Pointer[http.HandlerFunc]
	effects atomic.Int64
	// gate, while set, keeps back what follows an effect until it is closed.
	gate atomic.Pointer[chan struct{}]
}

func newUpstream(t *testing.T, host string) *upstream {
	u := &upstream{t: t}
	u.handle(u.charge)
	key := testhost.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	// Java reads no certificate that lacks a name.
	names := &x509.Certificate{Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, NotAfter: time.Now().Add(24 * time.Hour)}
	cert := testhost.Must(x509.CreateCertificate(rand.Reader, names, names, key.Public(), key))(t)
	u.cert = tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*u.handler.Load())(w, r) }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{u.cert}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	u.rule = api.EgressRule{
		Host: host, ConnectTo: server.Listener.Addr().String(),
		CACert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
	}
	return u
}

// serveTCP calls serve for each connection to the address that it returns, until the test ends.
func (u *upstream) serveTCP(serve func(net.Conn)) string {
	listener := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(u.t)
	var serving sync.WaitGroup
	u.t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(u.t.Context(), func() { conn.Close() })()
				serve(conn)
			})
		}
	})
	return listener.Addr().String()
}

func (u *upstream) handle(handler http.HandlerFunc) { u.handler.Store(&handler) }

// act counts an effect, waits out any stall, and returns the effect's number.
func (u *upstream) act() int64 {
	gate := u.gate.Load()
	n := u.effects.Add(1)
	if gate != nil {
		select {
		case <-*gate:
		case <-u.t.Context().Done():
		}
	}
	return n
}

// charge acts on every request that arrives whole.
func (u *upstream) charge(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err == nil {
		fmt.Fprintf(w, "charge %d", u.act())
	}
}

// stall lets effects happen, and keeps their answers back until release.
func (u *upstream) stall() (release func()) {
	gate := make(chan struct{})
	u.gate.Store(&gate)
	return sync.OnceFunc(func() { close(gate) })
}

// next has handler serve one request.
func (u *upstream) next(handler http.HandlerFunc) {
	usual := u.handler.Load()
	u.handle(func(w http.ResponseWriter, r *http.Request) {
		u.handler.Store(usual)
		handler(w, r)
	})
}

// actThenFail has the next request take effect, and be answered with a 500.
func (u *upstream) actThenFail() {
	u.next(func(w http.ResponseWriter, _ *http.Request) {
		u.act()
		http.Error(w, "something broke", http.StatusInternalServerError)
	})
}

func (u *upstream) await(effects int64) {
	u.t.Helper()
	testhost.Eventually(u.t, fmt.Sprint("upstream has had ", effects, " effects"), func() bool { return u.effects.Load() >= effects })
}

func (u *upstream) had(effects int64) {
	u.t.Helper()
	if got := u.effects.Load(); got != effects {
		u.t.Fatalf("upstream has had %d effects, want %d", got, effects)
	}
}
