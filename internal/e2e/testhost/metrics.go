package testhost

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// Metrics returns what Prometheus would read.
func (h *Host) Metrics(t testing.TB) string {
	t.Helper()
	return h.Get(t, "/v1/metrics")
}

// Get returns the body of hostd's answer to a GET, which must succeed.
func (h *Host) Get(t testing.TB, path string) string {
	t.Helper()
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(h.Endpoint, "unix://"))
	}}
	resp, err := transport.RoundTrip(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://hostd"+path, nil))(t))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body := string(Must(io.ReadAll(resp.Body))(t))
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s: %s", path, resp.Status, body)
	}
	return body
}

// AwaitSpares returns once exactly that many spare VMs are waiting.
func (h *Host) AwaitSpares(t testing.TB, count int) {
	t.Helper()
	h.awaitGauge(t, "cairn_spare_vms", count)
}

// AwaitWarm returns once exactly that many VMs are waiting in this host's pools.
func (h *Host) AwaitWarm(t testing.TB, count int) {
	t.Helper()
	h.awaitGauge(t, "cairn_warm_vms", count)
}

func (h *Host) awaitGauge(t testing.TB, name string, count int) {
	t.Helper()
	line := fmt.Sprintf("%s %d\n", name, count)
	Eventually(t, "the metrics have "+line, func() bool { return strings.Contains(h.Metrics(t), "\n"+line) })
}
