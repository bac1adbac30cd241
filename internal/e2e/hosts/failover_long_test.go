//go:build long

package hosts

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// overTLS returns the flags of a hostd that reaches an S3 server by way of HTTPS.
func overTLS(t *testing.T, s3 *s3test.Server) []string {
	proxy := httputil.NewSingleHostReverseProxy(testhost.Must(url.Parse(s3.Endpoint))(t))
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	front, cert := httptest.NewTLSServer(proxy), filepath.Join(t.TempDir(), "s3.pem")
	t.Cleanup(front.Close)
	check(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	return append(s3.FlagsVia(front.URL, "failover"), "--store-ca-cert", cert)
}

func TestLongAgentOutlivesEtcdAndEachLossOfItsHost(t *testing.T) {
	members := startEtcd(t, 3)
	shared := append(overTLS(t, s3test.Start(t)), "--cluster-key", filepath.Join(t.TempDir(), "key"))
	pair := testhost.StartPair(t, func(c *testhost.Cable) []string {
		return append(members.flags(c.To(members.addresses[0]), c.To(members.addresses[1]), c.To(members.addresses[2])), shared...)
	})
	// The second host has it, so that the first, which runs the jobs, could take it.
	other, h := pair.Hosts[0], pair.Hosts[1]
	agent := h.StartAgent(t, h.Small(t), "2s")

	t.Log("all of etcd is lost, and comes back")
	before := agent.Session
	// The pause is too short to tell by, so the clock is put out beforehand.
	other.Sh(t, before, fmt.Sprint("date -s @", time.Now().Add(10*time.Minute).Unix()))
	skew := func() time.Duration {
		seconds := testhost.Must(strconv.ParseInt(strings.TrimSpace(other.Sh(t, before, "date +%s")), 10, 64))(t)
		return time.Since(time.Unix(seconds, 0)).Abs()
	}
	equal(t, "whether its clock is wrong before the fence", skew() > 5*time.Minute, true)
	for i := range members.members {
		members.stop(i)
	}
	testhost.Eventually(t, "the session is fenced", func() bool { return strings.Contains(h.Log(), "session fenced") })
	for i, config := range members.configs {
		members.members[i] = testhost.Must(embed.StartEtcd(config))(t)
	}
	for _, member := range members.members {
		<-member.Server.ReadyNotify()
	}
	agent.AwaitPayments(other)
	agent.AwaitPoint(other)
	equal(t, "its execution", agent.Session.ExecutionID, before.ExecutionID)
	equal(t, "its troubles", fmt.Sprint(agent.Session.Troubles), "[]")
	equal(t, "whether its clock is wrong after the fence", skew() > 5*time.Minute, false)

	for _, fault := range testhost.Faults {
		pair.Lose(agent, fault)
	}
	agent.Audit(other)
	testhost.Must(other.Client.GC(t.Context(), api.GCRequest{}))(t) // it would wait for a pin that had leaked
}
