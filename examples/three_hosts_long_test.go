//go:build long

package examples

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// awaitSeries waits until a query of the Prometheus at address has a result.
func awaitSeries(t *testing.T, address, query string) {
	t.Helper()
	testhost.Eventually(t, "Prometheus has "+query, func() bool {
		response, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		var answer struct{ Data struct{ Result []any } }
		return json.NewDecoder(response.Body).Decode(&answer) == nil && len(answer.Data.Result) > 0
	})
}

func runCairn(t *testing.T, h *testhost.Host, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testhost.Bin("cairn"), append(args, "--endpoint", h.Endpoint)...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("cairn %q: %v\n%s", args, err, out)
	}
}

// member is one machine's hostd and etcd.
type member struct {
	*testhost.Host
	name     string
	killEtcd func()
}

// startSite returns the machines by their hosts' IDs. The harness gives each hostd its own
// data directory and socket, the driver, and leave to reach loopback. All else is the script's.
func startSite(t *testing.T, site string) map[string]*member {
	t.Helper()
	machine(site+"/machines/host-1").start(t, "cairn-seaweedfs.service")
	all := []*member{{name: "host-1"}, {name: "host-2"}, {name: "host-3"}}
	for _, m := range all {
		m.killEtcd = machine(site+"/machines/"+m.name).start(t, "cairn-etcd.service")
	}
	testhost.Eventually(t, "SeaweedFS has the bucket", func() bool {
		shell := exec.CommandContext(t.Context(), "timeout", "60", "weed", "shell", "-master=127.0.0.1:9333")
		shell.Stdin = strings.NewReader("s3.bucket.create -name cairn\n")
		out, _ := shell.CombinedOutput() // it fails until the filer has started
		return strings.Contains(string(out), "created bucket")
	})
	testhost.Eventually(t, "SeaweedFS serves S3", func() bool {
		return exec.CommandContext(t.Context(), "curl", "--noproxy", "*", "--cacert", site+"/pki/ca.crt", "https://127.0.0.11:8333").Run() == nil
	})
	members := map[string]*member{}
	for _, m := range all {
		m.Host = testhost.New(t)
		_, m.Env, _ = machine(site+"/machines/"+m.name).unit(t, "cairn-hostd.service.d/cluster.conf")
		m.Restart(t)
		members[testhost.Must(m.Client.Info(t.Context()))(t).HostID] = m
	}
	return members
}

func TestLongThreeHostsOutliveTheLossOfOneAndAlertOnIt(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	site := configuredSite(t)
	members := startSite(t, site)
	via := slices.Collect(maps.Values(members))[0]
	token := func(role api.Role) string {
		return testhost.Must(via.Client.CreateToken(t.Context(), api.TokenCreate{Role: role, AllProjects: true}))(t).Secret
	}
	writeText(t, site+"/prometheus/cairn.token", token(api.RoleReadOnly)+"\n")
	prometheus := testhost.FreeAddress()
	startServer(t, site, nil, "prometheus", "--config.file=prometheus/prometheus.yml", "--storage.tsdb.path=metrics", "--web.listen-address="+prometheus)

	remote := &testhost.Host{Endpoint: "https://127.0.0.11:7440"}
	w := newWorkspace(t, remote, "three-hosts", "CAIRN_TOKEN="+token(api.RoleAdmin), "CAIRN_CA_CERT="+site+"/pki/ca.crt")
	w.run(t, 0, "apply", "-auto-approve")
	w.run(t, 0, "plan", "-detailed-exitcode")
	// Only a webhook has a backlog, and only a project with a quota is measured.
	runCairn(t, via.Host, strings.Repeat("abcd", 8), "secret", "set", "hook")
	runCairn(t, via.Host, "", "webhook", "create", "hook", "--url", receiver.URL, "--secret", "hook")
	runCairn(t, via.Host, "", "project", "update", "--max-storage-mib", "10240")
	awaitSeries(t, prometheus, "sum(up) == 6 and sum(cairn_host_up) == 9 and sum(cairn_store_up) == 3")
	awaitSeries(t, prometheus, "count(cairn_certificate_expiry_timestamp_seconds - time() > 360 * 86400 < 366 * 86400) == 6")

	agent := func() *api.Session { return testhost.Must(via.Client.Sessions.Get(t.Context(), "agent"))(t) }
	count := func() int {
		return testhost.Must(strconv.Atoi(strings.TrimSpace(via.Sh(t, agent(), "tail -n 1 /dev/shm/count"))))(t)
	}
	// Only memory has this note, and the point after next is sure to have begun later.
	via.Sh(t, agent(), "echo remembered > /dev/shm/note")
	for range 2 {
		last := agent().RecoveryPointAt
		testhost.Eventually(t, "there is a new recovery point", func() bool { return agent().RecoveryPointAt.After(last) })
	}
	counted, lostID := count(), agent().HostID
	lost := members[lostID]
	for _, via = range members {
		if via != lost {
			break
		}
	}

	// A hostd that is told to stop keeps its sessions for a while.
	lost.Stop(syscall.SIGTERM)
	awaitSeries(t, prometheus, `cairn_recoveries_waiting == 1`)
	lost.Restart(t)
	if s := agent(); s.HostID != lostID {
		t.Fatalf("a restart of hostd moved the session: %+v", s)
	}
	for _, name := range captures(t, `\b((?:cairn|etcd)_[a-z_]+)`, readText(t, "three-hosts/prometheus/alerts.yml")) {
		awaitSeries(t, prometheus, "count_over_time("+name+"[1h])")
	}
	awaitSeries(t, prometheus, `sum(up) == 6 and sum(cairn_host_up) == 9 and on() absent(ALERTS{alertname="CairnHostDown"})`)

	lost.PowerOff(t)
	lost.killEtcd()
	testhost.Eventually(t, "the session runs on another host", func() bool {
		s, err := via.Client.Sessions.Get(t.Context(), "agent") // etcd may be electing a leader
		return err == nil && s.HostID != lostID && s.State == api.SessionRunning && s.LastRecovery != nil
	})
	if note := via.Sh(t, agent(), "cat /dev/shm/note"); !strings.Contains(note, "remembered") {
		t.Errorf("the recovered guest's note is %q", note)
	}
	recovered := max(counted, count())
	testhost.Eventually(t, "the agent counts on", func() bool { return count() > recovered })
	awaitSeries(t, prometheus, `ALERTS{alertname="CairnHostDown",alertstate="firing",host="`+lost.name+`"}`)
	runCairn(t, via.Host, "", "session", "delete", "agent", "--purge")
}
