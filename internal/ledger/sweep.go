package ledger

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// sweep puts in doubt what this host's earlier processes left unfinished, and
// what any host has been sending for too long.
func (l *Ledger) sweep(ctx context.Context) error {
	return l.updateUnsettled(ctx, func(r *record) error {
		switch {
		case r.Sender == nil:
			return errNoChange
		case r.Sender.Host == l.cfg.HostID && r.Sender.Process != l.process:
			r.Sender = nil
			r.doubt("hostd stopped while it was sending the request")
		case r.State == api.ActionSending && time.Now().After(r.Sender.Deadline):
			// The sender stays on record: it may only be slow.
			r.doubt("no result was recorded by the send deadline")
		default:
			return errNoChange
		}
		return nil
	})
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
