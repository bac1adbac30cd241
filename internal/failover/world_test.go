package failover_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
)

const (
	project = sessiontest.Project
	lease   = 2 * time.Second
)

var automatic = api.Protection{CheckpointEvery: "100ms", Recovery: api.RecoveryAutomatic}

// world is a cluster with short leases, each of whose hosts has its own link to etcd.
type world struct {
	*sessiontest.Cluster
	t     *testing.T
	hosts []host
}

type host struct {
	*sessiontest.Host
	link *sessiontest.Link
}

// newWorld calls prepare, which may be nil, before any host starts.
func newWorld(t *testing.T, hosts int, prepare func(*sessiontest.Cluster)) *world {
	member := testhost.Must(etcd.Start(t.Context(), t.TempDir()))(t)
	t.Cleanup(member.Close)
	w := &world{Cluster: sessiontest.NewCluster(t, member.Client), t: t}
	w.Lease = lease
	if prepare != nil {
		prepare(w.Cluster)
	}
	for range hosts {
		link := sessiontest.NewLink(member.Client)
		h := host{w.AddHost(link.Client), link}
		t.Cleanup(link.Break)
		w.hosts = append(w.hosts, h)
		w.start(h)
	}
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// start starts a hostd, if the host has none. One that cannot get its short lease in time is started again, as systemd would.
func (w *world) start(h host) {
	h.link.Mend()
	h.Stalled.Store(false)
	w.await("hostd starts", func() bool {
		if h.Hostd() != nil {
			return true
		}
		err := h.Start(nil)
		if !api.HasCode(err, api.CodeUnavailable) {
			w.check(err)
		}
		return err == nil
	})
}

// kill leaves the host's leases to run out, and its VMs running.
func (h host) kill() {
	h.link.Break()
	h.Kill()
}

func (h host) powerOff() {
	h.kill()
	for _, vm := range h.VMs() {
		h.Machine.Kill(vm.ID)
	}
}

func (h host) sessions() *session.Manager { return h.Hostd().Sessions }

// await shows every session's record if it gives up.
func (w *world) await(what string, check func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(testhost.Patience); !check(); time.Sleep(100 * time.Millisecond) {
		if time.Now().Before(deadline) {
			continue
		}
		for s := range w.Catalog.Sessions.All(w.t.Context(), project) {
			w.t.Logf("%s", testhost.Must(json.Marshal(s))(w.t))
		}
		for _, h := range w.hosts {
			w.t.Logf("%s has %+v", h.ID, h.VMs())
		}
		w.t.Fatalf("gave up waiting until %s", what)
	}
}

func (w *world) get(id string) *catalog.Session {
	return testhost.Must(w.Catalog.Sessions.Get(w.t.Context(), project, id))(w.t)
}

func (w *world) awaitSession(id, what string, check func(*catalog.Session) bool) (s *catalog.Session) {
	w.t.Helper()
	w.await(id+" "+what, func() bool {
		s = w.get(id)
		return check(s)
	})
	return s
}

func isRunning(s *catalog.Session) bool { return s.State == api.SessionRunning }

func (w *world) create(on host, create api.SessionCreate) *catalog.Session {
	create.TemplateID, create.HostID = w.TemplateID, on.ID
	s := testhost.Must(on.sessions().Create(w.t.Context(), project, create, catalog.Request{}))(w.t)
	return w.awaitSession(s.ID, "runs", isRunning)
}

// awaitSuccessor returns the record once a later execution than that of s runs.
func (w *world) awaitSuccessor(s *catalog.Session) *catalog.Session {
	w.t.Helper()
	return w.awaitSession(s.ID, "runs again", func(now *catalog.Session) bool { return isRunning(now) && now.Epoch > s.Epoch })
}

func (w *world) hostOf(id string) host {
	hostID := w.get(id).HostID
	return w.hosts[slices.IndexFunc(w.hosts, func(h host) bool { return h.ID == hostID })]
}

// work runs a command, once the guest is not paused, and returns how many it has run in all.
func (w *world) work(id string) (count int64) {
	w.t.Helper()
	w.await(id+" runs a command", func() bool {
		return w.hostOf(id).sessions().Use(w.t.Context(), project, id, func(g execution.Guest) (err error) {
			count, err = sessiontest.Count(g)
			return err
		}) == nil
	})
	return count
}

func (w *world) points(id string) []*catalog.Checkpoint {
	q := catalog.Query{Project: project, SessionID: id, Points: catalog.OnlyPoints, NewestFirst: true}
	return testhost.Must(w.Catalog.Checkpoints.Page(w.t.Context(), q, "", catalog.PageSize))(w.t).Items
}

// workToPoint is work, and returns the recovery point that has it.
func (w *world) workToPoint(id string) *catalog.Checkpoint {
	w.t.Helper()
	count, worked := w.work(id), time.Now()
	w.await("all of the host's work is protected", func() bool {
		since := time.Since(worked)
		return w.hostOf(id).sessions().Unprotected() < since
	})
	point := w.points(id)[0]
	equal(w.t, "commands in the newest point", sessiontest.CountOf(point.Snapshot), count)
	return point
}

func (w *world) awaitWaiting(id, words string) {
	w.t.Helper()
	w.awaitSession(id, "says that it waits as "+words, func(s *catalog.Session) bool {
		return s.Troubled(api.TroubleRecoveryWaiting) && strings.Contains(s.RecoveryTrouble.Detail, words)
	})
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
