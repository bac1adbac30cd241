package ledger

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// doubtAbandoned puts in doubt what this host's earlier processes left
// unfinished. It keeps trying until it has, or ctx ends.
func (l *Ledger) doubtAbandoned(ctx context.Context) {
	ctx = catalog.WithReason(ctx, "restart")
	for {
		err := l.updateUnsettled(ctx, func(r *record) error {
			if r.Sender == nil || r.Sender.Host != l.cfg.HostID || r.Sender.Process == l.process {
				return errNoChange
			}
			r.Sender = nil
			r.doubt("hostd stopped while it was sending the request")
			return nil
		})
		if err == nil || ctx.Err() != nil {
			return
		}
		l.cfg.Log.Warn("ledger: could not look for abandoned actions", "error", err)
		sleep(ctx, l.cfg.Timing.Sweep)
	}
}

// doubtOverdue puts in doubt what any host has been sending for too long, and
// returns the time until the next send can be overdue. One that begins after now
// has all of Timing.Send before it, so there is no need to look for it sooner.
func (l *Ledger) doubtOverdue(ctx context.Context, now time.Time) (wait time.Duration, err error) {
	wait = l.cfg.Timing.Send
	err = l.updateUnsettled(catalog.WithReason(ctx, "overdue"), func(r *record) error {
		if r.Sender == nil || r.State != api.ActionSending {
			return errNoChange
		}
		if left := r.Sender.Deadline.Sub(now); left > 0 {
			wait = min(wait, left)
			return errNoChange
		}
		// The sender stays on record: it may only be slow.
		r.doubt("no result was recorded by the send deadline")
		return nil
	})
	if err != nil {
		return l.cfg.Timing.Sweep, err
	}
	return max(wait, l.cfg.Timing.Sweep), nil
}

// DeclareDead takes an operator's word that a host will send nothing more. What
// it was sending is then in doubt, and can be resolved either way.
func (l *Ledger) DeclareDead(ctx context.Context, hostID string) error {
	return l.updateUnsettled(ctx, func(r *record) error {
		if r.Sender == nil || r.Sender.Host != hostID {
			return errNoChange
		}
		r.Sender = nil
		r.doubt("its host was declared dead")
		return nil
	})
}

func (r *record) doubt(detail string) {
	if r.State == api.ActionSending {
		r.State, r.Detail = api.ActionInDoubt, detail
	}
}

func (l *Ledger) unsettled(ctx context.Context) ([]*record, error) {
	var refs []ref
	for at, err := range scan[ref](ctx, l, root+"unsettled/") {
		if err != nil {
			return nil, err
		}
		refs = append(refs, at.value)
	}
	return l.records(ctx, refs...)
}

func (l *Ledger) updateUnsettled(ctx context.Context, change func(*record) error) error {
	found, failures := l.unsettled(ctx)
	for _, r := range found {
		_, err := l.update(ctx, r, func(r *record) ([]clientv3.Op, error) { return nil, change(r) })
		failures = errors.Join(failures, err)
	}
	return failures
}
