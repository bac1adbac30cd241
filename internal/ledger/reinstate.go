package ledger

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// reinstate turns r, a copy of an action that was wrongly resolved as not having
// happened, into a new action at the end of its family. It returns what must
// commit with that.
//
// The old one has to stay void: guests and their checkpoints have marked it as
// seen, and would never look at it again. Every one of them misses the new one.
func (l *Ledger) reinstate(ctx context.Context, r *record) (when []clientv3.Cmp, ops []clientv3.Op, _ error) {
	kvs, err := l.read(ctx, headKey(r.FamilyID))
	if err != nil {
		return nil, nil, err
	}
	var head uint64
	if err := decode(kvs[0], &head); err != nil {
		return nil, nil, err
	}
	var key pointer
	if r.KeySum != "" {
		if key, err = l.readPointer(ctx, declaredKey(r.LedgerID, r.KeySum)); err != nil {
			return nil, nil, err
		}
	}
	if err := l.checkNotRepeated(ctx, r, head, key); err != nil {
		return nil, nil, err
	}

	old, now := *r, time.Now().UTC()
	r.ID, r.Seq, r.CreatedAt, r.Corrects = newActionID(now), head+1, now, old.ID
	// No execution sent this one, so none may report on it or count it as its own.
	r.Epoch, r.Release, r.ResendUntil = 0, nil, time.Time{}
	old.CorrectedBy = r.ID
	when = []clientv3.Cmp{unchanged(headKey(r.FamilyID), kvs[0].GetModRevision())}
	ops = append(old.save(), put(headKey(r.FamilyID), r.Seq), put(idKey(r.Project, r.ID), r.ref()))
	if r.KeySum != "" {
		when, ops = append(when, key.unchanged()...), append(ops, put(key.key, r.ref()))
	}
	return when, ops, nil
}

// checkNotRepeated fails if a later action has r's request or its key. That one
// already stands for the write, and a second record would answer a request that
// is meant to be sent.
func (l *Ledger) checkNotRepeated(ctx context.Context, r *record, head uint64, key pointer) error {
	holder, err := l.follow(ctx, key)
	if err != nil {
		return err
	}
	if holder != nil && holder.binds() {
		return repeated(r, holder)
	}
	for later, err := range l.unseen(ctx, marks{{Family: r.FamilyID, Head: head}}.from(r.ref())) {
		if err != nil {
			return err
		}
		if later.binds() && (later.Fingerprint == r.Fingerprint || r.GistSum != "" && later.GistSum == r.GistSum) {
			return repeated(r, later)
		}
	}
	return nil
}

func repeated(r, later *record) error {
	if later.unknown() {
		return api.Errorf(api.CodeWrongState, "action %s has since been made again as %s, which is %s: once that is in doubt, resolve it as having happened instead, and ask the service whether it acted twice", r.ID, later.ID, later.State)
	}
	return api.Errorf(api.CodeWrongState, "action %s has since been made again as %s, so the service has acted twice: reverse one of the two there. The ledger needs no change, since %[2]s stands for the write", r.ID, later.ID)
}
