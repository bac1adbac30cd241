package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	// MaxLookupBytes keeps a Request's Lookup in etcd, where it needs no commit of its own.
	MaxLookupBytes = maxInlineBytes

	// doubtPause bounds how often a flood of doubts has the index read.
	doubtPause = 100 * time.Millisecond
)

// A Doubt is one version of an action that is in doubt and has a Lookup.
type Doubt struct {
	ID, Project, SessionID, Origin string
	// Sending is true if a host may still be sending the request.
	Sending bool

	at       ref
	revision int64
}

// ErrMovedOn means that a Doubt's action has changed. If it is still in doubt, WatchDoubts gives it anew.
var ErrMovedOn = errors.New("the action has changed")

func (r *record) reconcilable() bool { return r.HasLookup && r.State == api.ActionInDoubt }

func (r *record) reconciled() bool { return r.Resolution != nil && r.Resolution.By == api.ByReconciler }

// WatchDoubts calls each with every Doubt in the cluster, and then with each new one, until
// ctx ends. While none arises it asks nothing of etcd. Calls are made in the caller's goroutine.
func (l *Ledger) WatchDoubts(ctx context.Context, each func(Doubt)) {
	rung := make(chan struct{}, 1)
	ring := func() {
		select {
		case rung <- struct{}{}:
		default:
		}
	}
	changes := l.cfg.Catalog.Subscribe(ring)
	defer changes.Close()
	changes.Set(doubtedKey)
	for since := int64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-rung:
		}
		found, upTo, err := l.doubtsSince(ctx, since)
		if err != nil && ctx.Err() == nil {
			l.cfg.Log.Warn("ledger: could not look for doubts to reconcile", "error", err)
			sleep(ctx, l.cfg.Timing.Sweep)
			ring()
			continue
		}
		for _, d := range found {
			each(d)
		}
		since = upTo
		sleep(ctx, doubtPause)
	}
}

// doubtsSince returns those that were committed after one revision, and up to another that it chooses.
func (l *Ledger) doubtsSince(ctx context.Context, since int64) (found []Doubt, upTo int64, _ error) {
	resp, err := l.txn(ctx, nil, gets([]string{doubtedKey}))
	if err != nil {
		return nil, 0, err
	}
	upTo = resp.Header.Revision
	var refs []ref
	for at, err := range scan[ref](ctx, l, root+"unsettled/", clientv3.WithRev(upTo), clientv3.WithMinModRev(since+1)) {
		if err != nil {
			return nil, 0, err
		}
		refs = append(refs, at.value)
	}
	for part := range slices.Chunk(refs, batch) {
		records, err := l.records(ctx, part...)
		if err != nil {
			return nil, 0, err
		}
		for _, r := range records {
			// A later version has rung again.
			if r.reconcilable() && r.modified <= upTo {
				found = append(found, Doubt{
					ID: r.ID, Project: r.Project, SessionID: r.SessionID, Origin: r.Origin, Sending: r.Sender != nil, at: r.ref(), revision: r.modified,
				})
			}
		}
	}
	return found, upTo, nil
}

func (l *Ledger) stillInDoubt(ctx context.Context, d Doubt) (*record, error) {
	kvs, err := l.read(ctx, d.at.key())
	if err != nil {
		return nil, err
	}
	if kvs[0].GetModRevision() != d.revision {
		return nil, ErrMovedOn
	}
	return parseRecord(kvs[0])
}

// Lookup returns what the action's Request had, or ErrMovedOn.
func (l *Ledger) Lookup(ctx context.Context, d Doubt) ([]byte, error) {
	r, err := l.stillInDoubt(ctx, d)
	if err != nil {
		return nil, err
	}
	return l.getBody(ctx, &query{}, r, bodyLookup)
}

// Settle ends a doubt on the word of its service, which was asked under a permit. It fails with
// ErrMovedOn or ErrOutdated if the action or the policy has changed since: a request may have
// been sent again meanwhile, and a person's word must not be replaced.
func (l *Ledger) Settle(ctx context.Context, d Doubt, under *Permit, word api.ActionResolve) error {
	r, err := l.stillInDoubt(ctx, d)
	if err != nil {
		return err
	}
	q := &query{Request: Request{Permit: under}}
	_, err = l.resolve(catalog.WithActor(ctx, catalog.ActorReconciler), r, api.ByReconciler, word, q.permitHolds()...)
	if !errors.Is(err, errAgain) {
		return err
	}
	if _, err := l.stillInDoubt(ctx, d); err != nil {
		return err
	}
	return ErrOutdated
}
