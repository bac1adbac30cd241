package failover

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// RecoverJob takes the automatic sessions of the hosts that are down. The hosts are not
// declared dead, and keep their other sessions.
func (m Mover) RecoverJob() jobs.Job {
	return jobs.Job{Name: "recover", Do: func(ctx context.Context) (time.Duration, error) {
		defer metrics.RecoveriesWaiting.Reset()
		changes := m.Catalog.NewRollBell()
		defer changes.Close()
		// A session can be handed to a host just after that has gone down.
		resting := 3 * m.Cluster.Lease
		for wait := resting; ; {
			select {
			case <-changes.Rung:
			case <-time.After(wait):
			case <-ctx.Done():
				return 0, nil
			}
			waiting, err := m.recoverAll(ctx)
			if err != nil {
				return m.Cluster.Lease / 10, err
			}
			metrics.RecoveriesWaiting.Reset()
			wait = resting
			for why, count := range waiting {
				metrics.RecoveriesWaiting.WithLabelValues(string(why)).Set(float64(count))
				wait = m.Cluster.Lease / 2
			}
			if waiting[reasonJustBack]+waiting[reasonFailing] > 0 {
				wait = m.Cluster.Lease / 10
			}
		}
	}}
}

// recoverAll returns how many sessions it has left, by the reason.
func (m Mover) recoverAll(ctx context.Context) (map[reason]int, error) {
	c, err := m.takeCensus(ctx)
	if err != nil {
		return nil, err
	}
	var (
		group   errgroup.Group
		mu      sync.Mutex
		waiting = map[reason]int{}
	)
	group.SetLimit(movedAtOnce)
	for _, sessions := range c.stranded {
		for _, s := range sessions {
			group.Go(func() error {
				why := m.recoverOne(ctx, c, s)
				if why == noReason {
					return nil
				}
				mu.Lock()
				waiting[why]++
				mu.Unlock()
				return m.sayWhy(ctx, c.Roll, s, why)
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return waiting, m.freeCollection(ctx, c)
}

func (m Mover) takeCensus(ctx context.Context) (c census, err error) {
	tenure := m.Cluster.Tenure()
	// The age is read first, so that the roll is no older than the wait.
	c.settled = tenure.Age() >= m.Cluster.Lease*3/2
	if c.Roll, err = m.Catalog.CallRoll(ctx); err != nil {
		return c, err
	}
	c.settled, c.now, c.stranded = c.settled && tenure.Holds(), time.Now(), map[string][]*catalog.Session{}
	for _, h := range c.Hosts {
		if h.Up || h.State == api.HostDead || h.ID == m.HostID {
			continue
		}
		if _, noted := c.Absences[h.ID]; !noted {
			if err := m.Catalog.NoteAbsence(ctx, c.Roll, h.ID); err != nil {
				return c, err
			}
		}
		for s, err := range m.Catalog.Sessions.Select(ctx, catalog.Query{HostID: h.ID}, m.Tasks.PassOver) {
			if err != nil {
				return c, err
			}
			if isStranded(s) {
				c.stranded[h.ID] = append(c.stranded[h.ID], s)
			}
		}
	}
	return c, nil
}

func (m Mover) recoverOne(ctx context.Context, c census, s *catalog.Session) reason {
	if why := c.reasonToWait(s); why != noReason {
		return why
	}
	switch err := m.TakeOver(ctx, c.Roll, s); {
	case err == nil:
		return noReason
	case errors.Is(err, session.ErrUnstored):
		return reasonUnstored
	case !errors.Is(err, catalog.ErrCondition) && ctx.Err() == nil:
		m.Tasks.Report("take a session from a host that is down", s.ID, err)
	}
	return reasonFailing
}

// sayWhy shows a reason on a session that is not at rest, and logs it, unless it is there already.
func (m Mover) sayWhy(ctx context.Context, roll catalog.Roll, s *catalog.Session, why reason) error {
	detail := fmt.Sprintf("its host is down, but %s: wait, start the host, or run `cairn host declare-dead %s` once it is off", explanations[why], s.HostID)
	if !s.Hosted() && !s.Recovering() || s.RecoveryTrouble != nil && s.RecoveryTrouble.Detail == detail {
		return nil
	}
	_, err := m.Catalog.Sessions.UpdateIf(ctx, s.Project, s.ID, roll.StillDown(s.HostID), func(latest *catalog.Session) error {
		if latest.ModRevision != s.ModRevision {
			return catalog.ErrCondition
		}
		latest.RecoveryTrouble = &catalog.Trouble{Code: api.TroubleRecoveryWaiting, Detail: detail, Since: time.Now().UTC()}
		return nil
	})
	if err == nil {
		m.Tasks.Log.Warn("a session's recovery waits", "project", s.Project, "session", s.ID, "host", s.HostID, "because", explanations[why])
	}
	if errors.Is(err, catalog.ErrCondition) || api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}
