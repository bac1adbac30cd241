package session

import (
	"context"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// A clearance says whether an execution may send. That of an automatic session lasts as long as
// the tenure in which its record was last seen to have its host and epoch. Whoever takes a session compares that
// the host is down, so that came before the tenure and was seen, or comes after it.
type clearance struct {
	upstream.Fence
	hostID string
	epoch  int64

	mu sync.Mutex
	// seenAt is the revision of the record that automatic is from.
	seenAt    int64
	automatic bool
	tenure    cluster.Tenure
}

// newClearance is for a record that was read, or written, after tenure was.
func newClearance(s *catalog.Session, tenure cluster.Tenure) *clearance {
	c := &clearance{hostID: s.HostID, epoch: s.Epoch}
	c.Open = c.holds
	c.observe(s, tenure)
	return c
}

func (c *clearance) holds() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.automatic || c.tenure.Holds()
}

// observe takes a record as newClearance does. Callers may hold no lock on the session, so an older one may come last.
func (c *clearance) observe(s *catalog.Session, tenure cluster.Tenure) {
	if s.HostID != c.hostID || s.Epoch != c.epoch {
		return // it has been taken, and making it manual afterwards must not let it send
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.ModRevision >= c.seenAt {
		c.seenAt, c.automatic = s.ModRevision, s.Automatic()
	}
	if tenure.Holds() {
		c.tenure = tenure
	}
}

// acknowledge records that this host fences a session, and is not down. The caller holds
// the lock, so there is no execution that has yet to be served.
func (m *Manager) acknowledge(ctx context.Context, s *catalog.Session) error {
	tenure := m.Cluster.Tenure()
	if !tenure.Holds() {
		return api.Errorf(api.CodeUnavailable, "the host of session %q has no lease yet: try again", s.Name)
	}
	return m.update(ctx, s, func(s *catalog.Session) {
		if v := m.vmOf(s.ID); v != nil {
			v.clearance.observe(s, tenure)
		}
		s.Fences = s.Automatic()
		s.Mend(api.TroubleRecoveryWaiting)
	})
}

func needsAcknowledging(s *catalog.Session) bool {
	return s.Alive() && s.Automatic() && (!s.Fences || s.Troubled(api.TroubleRecoveryWaiting))
}

// watchClearances fences each VM whose clearance has ended, until hostd stops. Their gateways do not wait for it.
func (m *Manager) watchClearances() {
	for ticks := time.Tick(m.Cluster.Lease / 40); ; {
		select {
		case <-m.ctx.Done():
			return
		case <-ticks:
		}
		m.mu.Lock()
		for id, v := range m.vms {
			if !v.fenced && !v.clearance.holds() && v.Context().Err() == nil {
				v.fenced = true
				m.Tasks.Go(func() { m.fence(id, v) })
			}
		}
		m.mu.Unlock()
	}
}

// fence returns once the clearance holds again, or the VM has been stopped.
func (m *Manager) fence(id string, v *vm) {
	m.Tasks.Log.Warn("session fenced, as this host is not sure of its lease", "project", v.project, "session", id)
	metrics.Fenced.Inc()
	defer metrics.Fenced.Dec()
	v.clearance.Cut()
	fenced, lift := context.WithCancel(v.Context())
	var paused sync.WaitGroup
	paused.Go(func() { v.Fence(fenced) })
	var asked cluster.Tenure
	for ticks := time.Tick(m.Cluster.Lease / 40); fenced.Err() == nil && !v.clearance.holds(); {
		if tenure := m.Cluster.Tenure(); tenure.Holds() && tenure != asked {
			asked = tenure
			m.repairs.add(v.project, id, 0) // it reads the record, and so renews the clearance or stops the VM
		}
		select {
		case <-fenced.Done():
		case <-ticks:
		}
	}
	lift()
	paused.Wait()
	if v.Context().Err() == nil {
		m.Tasks.Log.Info("session is no longer fenced", "project", v.project, "session", id)
	}
	m.mu.Lock()
	v.fenced = false
	m.mu.Unlock()
	m.repairs.add(v.project, id, 0) // a recovery point may have come due
}
