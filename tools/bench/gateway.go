package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

const serviceHost = "service.example.com"

// newGateway runs the real gateway and ledger on hostd's embedded etcd, with a
// loopback listener in place of a guest's tap. Its upstream is on loopback too.
func newGateway(s *scope, upstream *httptest.Server) *gatewaytest.World {
	s.Cleanup(upstream.Close)
	w := gatewaytest.NewCluster(s).NewWorld(s)
	w.Upstream.Listen(80, upstream.Listener)
	w.Upstream.Listen(443, upstream.Listener)
	return w
}

// measureWrite subtracts the time of the same request sent straight to upstream,
// so all of the gateway's work counts as added.
func measureWrite(l *lab, samples int) []report.Result {
	upstream := newEchoServer()
	w := newGateway(l.step, upstream)
	w.Allow(api.EgressRule{Host: serviceHost})
	guest, etcd := w.NewSession(), w.Catalog.Etcd
	viaGateway := func() net.Conn { return must(guest.Dial(l.ctx, "tcp", serviceHost+":80")) }
	direct := func() net.Conn { return must(net.Dial("tcp", upstream.Listener.Addr().String())) }
	post := func(dial func() net.Conn, answered func()) float64 { return postCharge(dial, l.seed(), answered) }

	// Each commit raises etcd's revision by one. A guest's marks are stored after
	// it has seen the answer, so these wait for that to end.
	commits := report.Result{Row: "commits"}
	revision := func() int64 { return must(etcd.Get(l.ctx, "/bench")).Header.Revision }
	for range 5 {
		before := revision()
		post(viaGateway, func() { commits.Measured = append(commits.Measured, float64(revision()-before)) })
		time.Sleep(400 * time.Millisecond)
	}

	write, steps := report.Result{Row: "write", Unit: "ms"}, new(sendPath)
	defer failpoint.Set(steps.reach)()
	byTurns(samples, func() {
		write.Baseline = append(write.Baseline, timed(func() { readAndCommitTwice(l.ctx, etcd, fmt.Sprint("/bench/", l.seed())) }))
	}, func() {
		steps.begin()
		write.Note("through the gateway, ms", post(viaGateway, func() {}))
		steps.end(&write)
	}, func() {
		write.Note("straight to upstream, ms", post(direct, func() {}))
	})
	straight := write.Details["straight to upstream, ms"].Median()
	for _, took := range write.Details["through the gateway, ms"] {
		write.Measured = append(write.Measured, took-straight)
	}
	return []report.Result{commits, write}
}

func newEchoServer() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
}

// postCharge returns the milliseconds that one write takes, on a connection of its own.
func postCharge(dial func() net.Conn, invoice uint64, answered func()) float64 {
	body, began := fmt.Sprintf(`{"invoice":"A-%d","amount":100}`, invoice), time.Now()
	conn := dial()
	defer conn.Close()
	must(fmt.Fprintf(conn, "POST /charges HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", serviceHost, len(body), body))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(err)
	defer resp.Body.Close()
	if got := must(io.ReadAll(resp.Body)); string(got) != body {
		panic(fmt.Errorf("a write was answered %s: %s", resp.Status, got))
	}
	took := time.Since(began)
	answered()
	return millis(took)
}

// sendPath times the steps of one write at a time, by the ledger's failpoints.
type sendPath struct {
	mu    sync.Mutex
	last  time.Time
	steps map[string]time.Duration
}

func (p *sendPath) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last, p.steps = time.Now(), map[string]time.Duration{}
}

func (p *sendPath) reach(_ context.Context, point string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if step, ok := strings.CutPrefix(point, "ledger."); ok {
		p.steps[step], p.last = time.Since(p.last), time.Now()
	}
}

func (p *sendPath) end(r *report.Result) {
	p.reach(context.Background(), "ledger.answered")
	for step, took := range p.steps {
		r.Note("until "+step+", ms", millis(took))
	}
}

func readAndCommitTwice(ctx context.Context, etcd *clientv3.Client, key string) {
	must(etcd.Get(ctx, key))
	must(etcd.Put(ctx, key, "sending"))
	must(etcd.Put(ctx, key, "done"))
}

// measureStream has TLS on both sides of each proxy.
func measureStream(l *lab, samples int) (results []report.Result) {
	const sizeMiB = 256
	block := make([]byte, mib)
	pattern.Fill(block, l.seed())
	upstream := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(sizeMiB*mib))
		for range sizeMiB {
			_, _ = w.Write(block) // the client counts
		}
	}))
	w := newGateway(l.step, upstream)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(upstream.URL)))
	proxy.Transport = upstream.Client().Transport
	front := httptest.NewUnstartedServer(proxy)
	front.TLS = &tls.Config{NextProtos: []string{"http/1.1"}}
	front.StartTLS()
	l.step.Cleanup(front.Close)

	rate := func(client *http.Client, url string) float64 {
		took := timed(func() {
			resp, err := client.Do(must(http.NewRequestWithContext(l.ctx, http.MethodGet, url, nil)))
			check(err)
			defer resp.Body.Close()
			// Hiding Discard's ReadFrom makes the copy use the large buffer.
			if n := must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, make([]byte, mib))); n != sizeMiB*mib {
				panic(fmt.Errorf("%s gave %s and %d bytes", url, resp.Status, n))
			}
		})
		return sizeMiB / (took / 1000)
	}
	secret := &api.Credential{SecretID: w.SetSecret("key", "sk_test_0123456789abcdefghijklmn", time.Time{}), Header: "Authorization"}
	for row, credential := range api.Sorted(map[string]*api.Credential{"stream": nil, "stream-secret": secret}) {
		w.Allow(api.EgressRule{Host: serviceHost, Credential: credential})
		guest, r := w.NewSession(), report.Result{Row: row, Unit: "MiB/s"}
		byTurns(samples,
			func() { r.Baseline = append(r.Baseline, rate(front.Client(), front.URL)) },
			func() { r.Measured = append(r.Measured, rate(guest.Client, "https://"+serviceHost)) })
		results = append(results, r)
	}
	return results
}
