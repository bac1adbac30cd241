//go:build long

package hosts

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// payingAgent waits for its cue and pays until it succeeds, reporting each answer.
const payingAgent = `
until [ -e /dev/shm/go ]; do usleep 100000; done
until told=$(` + payCommand + `); do report "$told"; sleep 1; done
report "$told"`

const reportFunction = `report() { wget -qO- --header "Told: $1" "http://pay.test/$(grep -o 'exe_[a-z0-9]*' /run/cairn/identity.json)"; }`

// awaitReport waits until an execution says that it was told something.
func (p *payments) awaitReport(t *testing.T, executionID, told string) {
	t.Helper()
	testhost.Eventually(t, executionID+" is told "+told, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return slices.ContainsFunc(p.reports, func(report string) bool {
			return strings.HasPrefix(report, executionID) && strings.Contains(report, told)
		})
	})
}

func awaitDown(t *testing.T, from *testhost.Host, name string) {
	t.Helper()
	testhost.Eventually(t, name+" is down", func() bool {
		return slices.ContainsFunc(testhost.Must(from.Client.Hosts(t.Context()))(t), func(h api.Host) bool { return h.Name == name && !h.Up })
	})
}

func TestLongClusterSurvivesLosingAMemberAndAHost(t *testing.T) {
	members, s3, pay, wire := startEtcd(t, 3), s3test.Start(t), newPayments(t), testhost.NewCable(t)
	key := []string{"--cluster-key", filepath.Join(t.TempDir(), "key")}
	a := testhost.Start(t, slices.Concat(key, members.flags(members.addresses...), s3.Flags("cluster"), []string{"--name", "a"})...)
	peer := testhost.FreeAddress()
	b := testhost.Start(t, slices.Concat(key,
		members.flags(wire.To(members.addresses[0]), wire.To(members.addresses[1]), wire.To(members.addresses[2])),
		s3.Flags("cluster"), // without the store, its guests would only stall
		[]string{"--name", "b", "--peer-listen", peer, "--peer-advertise", wire.To(peer)})...)

	t.Log("placement follows the cache, and forks cross hosts")
	source := b.Session(t, api.SessionCreate{TemplateID: a.Template(t, "small", small).ID, PolicyID: pay.policy(t, a)})
	runsOn(t, a, source)
	hash := b.Sh(t, source, changeState)
	saved := b.Checkpoint(t, source)
	near := b.Fork(t, saved)
	runsOn(t, a, near) // though b has more room
	far := a.Session(t, api.SessionCreate{CheckpointID: saved.ID, HostID: "b"})
	runsOn(t, b, far)
	equal(t, "the fork on b", a.Sh(t, far, hashState), hash)

	t.Log("a drain moves running and suspended sessions")
	sourceHash, nearHash := a.Sh(t, source, changeState), a.Sh(t, near, changeState)
	a.Desire(t, near, api.DesiredSuspended)
	says(t, cairn(t, b, 0, "host", "drain", "a"), "2 sessions")
	equal(t, "left on the drained host", strings.Join(a.Traces(), " "), "")
	a.Desire(t, near, api.DesiredActive)
	runsOn(t, b, source)
	runsOn(t, b, near)
	stats := testhost.Must(a.Client.SessionStats(t.Context(), near.ID))(t)
	t.Logf("resuming on b read %d of %d MiB", stats.MemoryReadBytes>>20, stats.MemoryBytes>>20)
	equal(t, "resumed lazily", stats.MemoryReadBytes < stats.MemoryBytes/2, true)
	equal(t, "the moved sessions", a.Sh(t, source, hashState)+a.Sh(t, near, hashState), sourceHash+nearHash)
	cairn(t, b, 0, "host", "enable", "a")
	check(t, a.Client.Sessions.Purge(t.Context(), near.ID))

	t.Log("etcd's leader stops")
	members.stop(slices.IndexFunc(members.members, func(m *embed.Etcd) bool { return m.Server.Leader() == m.Server.MemberID() }))
	testhost.Must(a.Client.StartCommand(t.Context(), source.ID, api.CommandCreate{Command: []string{"sh", "-c", reportFunction + payingAgent}, Detach: true}))(t)
	a.Checkpoint(t, source)
	old := latest(t, a, source).ExecutionID

	t.Log("b is cut off after its agent's payment has arrived, and before the answer")
	answer := make(chan struct{})
	pay.mu.Lock()
	pay.hold = answer
	pay.mu.Unlock()
	a.Sh(t, source, changeState+"; touch /dev/shm/go")
	testhost.Eventually(t, "the charge arrives", func() bool { return pay.count() == 1 })
	mend := wire.Cut()
	defer mend()
	close(answer)
	pay.awaitReport(t, old, "502") // its result cannot be recorded
	pay.awaitReport(t, old, "503") // and its retry is refused
	awaitDown(t, a, "b")
	says(t, cairn(t, a, 0, "host", "declare-dead", "b"), "is dead", "crashed", source.Name, far.Name)

	t.Log("the sessions carry on at a")
	says(t, cairn(t, a, 125, "exec", source.ID, "--", "true"), "lost with its host")
	recovered := a.Desire(t, source, api.DesiredActive)
	runsOn(t, a, source)
	equal(t, "the state at the last checkpoint", a.Sh(t, source, hashState), sourceHash)
	a.Desire(t, far, api.DesiredActive)
	equal(t, "a session with no checkpoint of its own", a.Sh(t, far, hashState), hash)
	a.Sh(t, source, "touch /dev/shm/go")
	pay.awaitReport(t, recovered.ExecutionID, "502") // the payment is in doubt
	equal(t, "VMs still running on b", len(b.VMMs()), 2)

	t.Log("b comes back: its result is kept, and its VMs are not")
	mend()
	pay.awaitReport(t, recovered.ExecutionID, "charge 1")
	testhost.Eventually(t, "b has stopped its VMs", func() bool { return len(b.Traces()) == 0 })
	testhost.Eventually(t, "b is back, drained", func() bool {
		host := testhost.Must(a.Client.Hosts(t.Context()))(t)[1]
		return host.Up && host.State == api.HostDrained
	})
	equal(t, "through b", b.Sh(t, source, hashState), sourceHash)
	equal(t, "charges", pay.count(), 1)
	pay.mu.Lock()
	for _, report := range pay.reports {
		if strings.HasPrefix(report, old) && !strings.Contains(report, "server returned error") {
			t.Errorf("the cut-off execution was not refused: %s", report)
		}
	}
	t.Logf("the agents were told: %q", slices.Compact(slices.Clone(pay.reports)))
	pay.mu.Unlock()

	b.Stop(syscall.SIGTERM)
	says(t, cairn(t, a, 1, "host", "forget", "b"), "declare-dead")
	cairn(t, a, 0, "host", "declare-dead", "b")
	cairn(t, a, 0, "host", "forget", "b")
	equal(t, "hosts", len(testhost.Must(a.Client.Hosts(t.Context()))(t)), 1)
}
