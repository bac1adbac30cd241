package hosts

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing/tracingtest"
)

// awaitSpan waits for a span of a trace whose ancestors, and then itself, have these names.
func awaitSpan(t *testing.T, r *tracingtest.Receiver, traceID string, names ...string) (found tracingtest.Span) {
	t.Helper()
	var lines []string
	defer func() {
		if found.ID == "" {
			t.Logf("trace %s has:\n%s", traceID, strings.Join(lines, "\n"))
		}
	}()
	want := strings.Join(names, " > ")
	testhost.Eventually(t, "there is a span "+want, func() bool {
		byID := map[string]tracingtest.Span{}
		for _, span := range r.Spans() {
			if span.Trace == traceID {
				byID[span.ID] = span
			}
		}
		lines = nil
		for _, span := range byID {
			line := span.Name
			for above := byID[span.Parent]; above.ID != ""; above = byID[above.Parent] {
				line = above.Name + " > " + line
			}
			if lines = append(lines, line); line == want {
				found = span
			}
		}
		return found.ID != ""
	})
	return found
}

// followLogs runs `cairn logs --follow`. await returns its output from the last line awaited to one that has word.
func followLogs(t *testing.T, h *testhost.Host, args ...string) (await func(word string) string) {
	cmd := exec.CommandContext(t.Context(), testhost.Bin("cairn"), append([]string{"--endpoint", h.Endpoint, "logs", "--follow"}, args...)...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	lines := bufio.NewScanner(testhost.Must(cmd.StdoutPipe())(t))
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // the end of the test's context kills it
		t.Log(complaints.String())
	})
	return func(word string) (text string) {
		t.Helper()
		defer time.AfterFunc(testhost.Patience, func() { _ = cmd.Process.Kill() }).Stop()
		for !strings.Contains(text, word) && lines.Scan() {
			text += lines.Text() + "\n"
		}
		says(t, text, word)
		return text
	}
}

// These run in order, on one session. Host a exports by HTTP, and b by gRPC.
func TestLogsAndTracesFollowASession(t *testing.T) {
	members, dir, receiver, pay := startEtcd(t, 1), t.TempDir(), tracingtest.Start(t), newPayments(t)
	start := func(name, protocol, endpoint string) *testhost.Host {
		h := testhost.New(t, append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"), "--name", name)...)
		h.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol, "OTEL_BSP_SCHEDULE_DELAY=100"}
		h.Restart(t)
		return h
	}
	a, b := start("a", "http/protobuf", receiver.HTTP), start("b", "grpc", receiver.GRPC)
	spec := small
	spec.Start = []string{"sh", "-c", "echo $$ > /workload.pid; echo the workload began; exec sleep 100000"}
	secret := testhost.Must(a.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: "hush-credential"}))(t)
	policyID := a.Policy(t, map[string]api.EgressRule{"pay": {
		Host: "pay.test", ConnectTo: pay.address, Credential: &api.Credential{SecretID: secret.ID, Header: "X-Key", AllowPlaintext: true},
	}})
	source := a.Session(t, api.SessionCreate{TemplateID: a.Template(t, "talker", spec).ID, PolicyID: policyID, HostID: "a"})
	saved := a.Checkpoint(t, source)
	check(t, a.Client.Sessions.Purge(t.Context(), source.ID))

	traces := 0
	traced := func(t *testing.T, h *testhost.Host, args ...string) (traceID string) {
		traces++
		traceID = fmt.Sprintf("%032x", traces)
		cmd := exec.CommandContext(t.Context(), testhost.Bin("cairn"), append([]string{"--endpoint", h.Endpoint}, args...)...)
		cmd.Env = append(cmd.Environ(), "TRACEPARENT=00-"+traceID+"-00000000000000ff-01")
		run(t, 0, cmd)
		return traceID
	}
	forked := traced(t, b, "fork", saved.ID, "--name", "agent", "--host", "a", "--policy", *policyID)
	s := testhost.Must(a.Client.WaitSession(t.Context(), testhost.Must(a.Client.Sessions.Get(t.Context(), "agent"))(t).ID))(t)

	t.Run("a trace goes from a request to an action, and another to its replay", func(t *testing.T) {
		const charge = "wget -qO- --header 'X-Note: hush-header' --post-data hush-body 'http://pay.test/hush-path?hush-query'"
		const create, rollback = "POST /v1/sessions", "POST /v1/sessions/{ref}/restores"
		equal(t, "the charge", a.Sh(t, s, charge), "charge 1")
		awaitSpan(t, receiver, forked, create, "start", "place")
		awaitSpan(t, receiver, forked, create, "start", "restore", "restore open")
		sent := awaitSpan(t, receiver, forked, create, "start", "action").Attributes
		equal(t, "the verdict", sent["cairn.action.verdict"], "sent")
		equal(t, "the action", sent["cairn.action.id"], testhost.Must(a.Client.Actions(t.Context(), api.ActionFilter{Session: s.ID}))(t)[0].ID)

		restored := traced(t, b, "restore", s.ID, saved.ID)
		awaitSpan(t, receiver, restored, rollback, rollback, "start", "restore", "restore open")
		runsOn(t, a, s)
		a.Restart(t)
		equal(t, "the charge", a.Sh(t, s, charge), "charge 1")
		replayed := awaitSpan(t, receiver, restored, rollback, rollback, "start", "action").Attributes
		equal(t, "the replay", replayed["cairn.action.verdict"]+" "+replayed["cairn.action.id"], "replayed "+sent["cairn.action.id"])
		equal(t, "secrets in spans", regexp.MustCompile(`hush-\w+`).FindString(receiver.Raw()), "")
	})

	mark := func(t *testing.T, h *testhost.Host, word string) {
		runsOn(t, h, s)
		h.Sh(t, s, fmt.Sprintf("echo mark-%s > /dev/console; wget -qO- http://pay.test/mark-%[1]s", word))
	}
	shows := func(t *testing.T, h *testhost.Host, want string) {
		t.Helper()
		for _, flag := range []string{"--console", "--egress"} {
			var out string
			defer func() {
				if t.Failed() {
					t.Log(flag, out)
				}
			}()
			testhost.Eventually(t, flag+" shows "+want, func() bool {
				out = cairn(t, h, 0, "logs", s.ID, flag)
				found := regexp.MustCompile(`mark-\w+|may be lost|log_lost`).FindAllString(out, -1)
				return strings.NewReplacer("mark-", "", "may be lost", "?", "log_lost", "?").Replace(strings.Join(found, " ")) == want
			})
		}
	}
	t.Run("logs follow a drain, and come back", func(t *testing.T) {
		mark(t, a, "a1")
		awaitWorkload, awaitConsole := followLogs(t, b, s.ID), followLogs(t, b, s.ID, "--console")
		awaitWorkload("the workload began")
		awaitConsole("mark-a1")
		drained := traced(t, a, "host", "drain", "a")
		mark(t, b, "b1")
		shows(t, b, "a1 b1")
		awaitSpan(t, receiver, drained, "POST /v1/hosts/{ref}/drain", "capture", "capture store")
		awaitSpan(t, receiver, drained, "POST /v1/hosts/{ref}/drain", "start", "start", "restore")
		cairn(t, a, 0, "host", "enable", "a")
		cairn(t, a, 0, "host", "drain", "b")
		cairn(t, a, 0, "host", "enable", "b")
		cairn(t, a, 0, "gc")
		mark(t, a, "a2")
		shows(t, b, "a1 b1 a2")
		a.Sh(t, s, "echo it is back > /proc/$(cat /workload.pid)/fd/1")
		equal(t, "the workload's next lines", awaitWorkload("it is back"), "it is back\n")
		says(t, cairn(t, b, 0, "logs", s.ID), "the workload began\nit is back")
		equal(t, "the console's next marks", strings.Join(regexp.MustCompile(`mark-\w+|cairn: .*lost`).FindAllString(awaitConsole("mark-a2"), -1), " "), "mark-b1 mark-a2")
	})

	t.Run("logs outlive a host that is killed", func(t *testing.T) {
		etcd := v3client.New(members.members[0].Server)
		defer etcd.Close()
		executionID, printed := latest(t, a, s).ExecutionID, uint32(testhost.Must(a.Client.Console(t.Context(), s.ID, 0))(t).NextOffset)
		testhost.Eventually(t, "host a has shipped its last lines", func() bool {
			logs, _, err := catalog.New(etcd).Logs(t.Context(), s.ID)
			check(t, err)
			return slices.ContainsFunc(logs.Shipments, func(shipped catalog.Shipment) bool {
				last := shipped.Stretches[len(shipped.Stretches)-1]
				return last.ExecutionID == executionID && shipped.End[0] >= int64(printed) && shipped.End[1] > last.From[1]
			})
		})
		a.Stop(syscall.SIGKILL)
		testhost.Eventually(t, "host a is down", func() bool {
			return slices.ContainsFunc(testhost.Must(b.Client.Hosts(t.Context()))(t), func(h api.Host) bool { return !h.Up })
		})
		cairn(t, b, 0, "host", "declare-dead", "a")
		b.Desire(t, s, api.DesiredActive)
		mark(t, b, "b2")
		shows(t, b, "a1 b1 a2 ? b2")
		a.Restart(t)
		shows(t, a, "a1 b1 a2 ? b2")
	})
}
