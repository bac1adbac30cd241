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
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(h.Endpoint, "unix://"))
	}}
	resp, err := transport.RoundTrip(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://hostd/v1/metrics", nil))(t))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return string(Must(io.ReadAll(resp.Body))(t))
}

// AwaitSpares returns once exactly that many spare VMs are waiting.
func (h *Host) AwaitSpares(t testing.TB, count int) {
	t.Helper()
	line := fmt.Sprintf("cairn_spare_vms %d\n", count)
	Eventually(t, "the metrics have "+line, func() bool { return strings.Contains(h.Metrics(t), "\n"+line) })
}
