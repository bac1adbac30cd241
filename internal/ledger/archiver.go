package ledger

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const archiveInterval = 5 * time.Minute

// An Archiver moves finished actions from etcd to the store. None of its settings
// affects safety, and any number may run at once.
type Archiver struct {
	// Age is how long an action stays in etcd at least.
	Age time.Duration
	// A segment is written once Most actions are that old, which is up to 1,000, or
	// else once Least are and the first of them has waited for Linger.
	Most, Least int
	Linger      time.Duration

	l       *Ledger
	version string
	hosts   func(context.Context) ([]api.Host, error)
}

// NewArchiver returns an Archiver with hostd's settings. version is this
// host's, and hosts lists the cluster's.
func (l *Ledger) NewArchiver(version string, hosts func(context.Context) ([]api.Host, error)) *Archiver {
	return &Archiver{Age: 15 * time.Minute, Most: maxSegmentActions, Least: 8, Linger: 24 * time.Hour, l: l, version: version, hosts: hosts}
}

// Job archives every few minutes, for the whole cluster.
func (a *Archiver) Job() jobs.Job { return jobs.Every(archiveInterval, "archive", a.ArchiveAll) }

// ArchiveAll archives what is due in every family. One's failure does not stop the others.
func (a *Archiver) ArchiveAll(ctx context.Context) (failure error) {
	frontiers := map[string]uint64{}
	for frontier, err := range scan[uint64](ctx, a.l, frontierKey("")) {
		if err != nil {
			return err
		}
		frontiers[path.Base(frontier.key)] = frontier.value
	}
	for head, err := range scan[uint64](ctx, a.l, headKey("")) {
		if err != nil {
			return err
		}
		family := path.Base(head.key)
		if head.value < frontiers[family]+uint64(a.Least) {
			continue
		}
		err := a.Archive(ctx, family)
		if errors.Is(err, errOldHost) {
			a.l.cfg.Log.Warn("ledger: nothing is archived yet", "cause", err)
			return nil
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("archive family %s: %w", family, err)
		}
	}
	return failure
}

// Archive archives what is due in one family.
func (a *Archiver) Archive(ctx context.Context, family string) error {
	for {
		moved, err := a.archiveSegment(ctx, family)
		if !moved && !errors.Is(err, errAgain) {
			return err
		}
	}
}

func (a *Archiver) archiveSegment(ctx context.Context, family string) (moved bool, _ error) {
	m, err := a.l.beginMove(ctx, family)
	if err != nil || m == nil {
		return false, err
	}
	due, err := a.due(ctx, m)
	if err != nil || len(due) == 0 {
		return false, err
	}
	if err := a.checkHosts(ctx); err != nil {
		return false, err
	}
	err = m.run(ctx, due)
	return err == nil, err
}

// due returns the actions of the family's next segment, or none if it is too soon.
func (a *Archiver) due(ctx context.Context, m *move) ([]*leaving, error) {
	count := min(m.head-m.frontier, uint64(a.Most), maxSegmentActions)
	if count == 0 {
		return nil, nil
	}
	first, err := m.read(ctx, 1)
	if err != nil {
		return nil, err
	}
	least, waited := a.Most, time.Since(first[0].CreatedAt)
	if waited >= a.Linger {
		least = a.Least
	}
	if waited < a.Age || count < uint64(least) {
		return nil, nil
	}
	all, err := m.read(ctx, count)
	if err != nil {
		return nil, err
	}
	for i, r := range all {
		// A send soon has its result, and would stay in etcd for good if it were passed now.
		if time.Since(r.CreatedAt) < a.Age || r.State == api.ActionSending && !r.ByGuest {
			all = all[:i]
			break
		}
	}
	if len(all) < least {
		return nil, nil
	}
	return withinSpan(all), nil
}

// withinSpan returns the first actions, as many as one segment may span.
func withinSpan(all []*leaving) []*leaving {
	for i, first, last := 0, afterAllIDs, ""; i < len(all); i++ {
		first, last = min(first, all[i].ID), max(last, all[i].ID)
		if timeOf(last).Sub(timeOf(first)) > maxSegmentSpan {
			return all[:i]
		}
	}
	return all
}

var errOldHost = errors.New("upgrade it, or declare it dead")

// checkHosts spares an older host from being shut out by the first archiveNotice.
func (a *Archiver) checkHosts(ctx context.Context) error {
	hosts, err := a.hosts(ctx)
	for _, h := range hosts {
		if h.State != api.HostDead && h.Version != a.version && !readsArchive(h.Version) {
			return fmt.Errorf("host %q runs Cairn %s, which may not read the ledger's archive: %w", h.Name, h.Version, errOldHost)
		}
	}
	return err
}

// readsArchive reports whether a version is 0.2 or later.
func readsArchive(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major > 0 || minor >= 2)
}
