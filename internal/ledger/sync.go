package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// aliasDepth bounds the families in which an alias is looked for.
const aliasDepth = 32

// sync reads, in one call, what has changed about the session and its family,
// and what q's key and alias point at if q is not nil. It reports whether q's
// permit still holds. The caller has the turn.
func (e *Execution) sync(ctx context.Context, q *query) (permitted bool, err error) {
	keys := []string{e.sessionKey(), quarantineKey, marksKey(e.session.ID), headKey(e.session.FamilyID)}
	keys = append(keys, e.known.desk.keys()...)
	fixed, v, pointers := len(keys), e.view, e.pointersOf(q)
	for _, key := range pointers {
		keys = append(keys, pointerKeys(key)...)
	}
	resp, err := e.l.txn(ctx, q.permitHolds(), gets(keys), gets(keys)...)
	if err != nil {
		return false, err
	}
	kvs := firsts(resp)
	if err := e.takeSession(kvs[0]); err != nil || e.known.stale {
		return true, err
	}
	if err := e.takeMarks(kvs[1], kvs[2]); err != nil {
		return false, err
	}
	if err := e.takeDesk(kvs[4:fixed], e.view != v); err != nil {
		return false, err
	}
	var last uint64
	if err := decode(kvs[3], &last); err != nil {
		return false, err
	}
	e.known.calm = e.known.head == kvs[3].GetModRevision() && !slices.ContainsFunc(kvs[fixed:], func(kv *mvccpb.KeyValue) bool { return kv != nil })
	e.known.head, e.known.last = kvs[3].GetModRevision(), last
	if q == nil {
		return true, nil
	}
	if e.view != v && len(e.view.marks) > 1 {
		return e.sync(ctx, q) // the ancestors, which may have the alias, were not known
	}
	if err := e.takePointers(ctx, q, pointers, kvs[fixed:]); err != nil {
		return false, err
	}
	return resp.Succeeded, nil
}

func (q *query) permitHolds() (when []clientv3.Cmp) {
	if q != nil && q.Permit != nil {
		for key, revision := range q.Permit.Revisions {
			when = append(when, unchanged(key, revision))
		}
	}
	return when
}

func (e *Execution) takeSession(kv *mvccpb.KeyValue) error {
	if kv != nil && kv.ModRevision == e.known.session {
		return nil
	}
	var s catalog.Session
	if err := decode(kv, &s); err != nil {
		return err
	}
	e.known.session, e.known.policyID, e.known.staged = kv.GetModRevision(), s.PolicyID, s.Staged()
	e.known.stale = kv == nil || !s.DeletedAt.IsZero() || s.Epoch != e.session.Epoch
	e.mu.Lock()
	e.replaced = e.known.stale
	e.mu.Unlock()
	return nil
}

func (e *Execution) takeMarks(quarantineKV, kv *mvccpb.KeyValue) error {
	if kv == nil {
		return notBegun(&e.session)
	}
	if kv.ModRevision == e.known.marks && quarantineKV.GetModRevision() == e.known.quarantine {
		return nil
	}
	var (
		latest sessionMarks
		q      quarantine
	)
	if err := errors.Join(decode(kv, &latest), decode(quarantineKV, &q)); err != nil {
		return err
	}
	if len(latest.Marks) == 0 {
		return notBegun(&e.session)
	}
	e.known.marks, e.known.quarantine, e.known.quarantined = kv.ModRevision, quarantineKV.GetModRevision(), q.Active

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.view == nil || latest.Begun != e.known.begun || q.Generation != e.known.generation {
		e.known.begun, e.known.generation, e.known.intakes = latest.Begun, q.Generation, map[string]*intake{}
		e.view = newView(latest.Marks)
		e.view.used, e.view.sessionID, e.view.courier = latest.Used, e.session.ID, e.courier
		e.view.postbag = postbag{answered: latest.Answered, open: map[string][]uint64{}}
		return nil
	}
	changed := false
	for i, f := range e.view.marks {
		changed = changed || !slices.Equal(f.Waived, latest.Marks[i].Waived)
		f.Waived = latest.Marks[i].Waived
		if e.courier && !f.Seen.includes(latest.Marks[i].Seen) {
			f.Seen, changed = f.Seen.union(latest.Marks[i].Seen), true
			maps.DeleteFunc(e.view.unseen, func(at ref, _ *record) bool { return at.Family == f.Family && f.Seen.has(at.Seq) })
		}
	}
	if changed {
		e.view.reindex()
	}
	return nil
}

// pointersOf returns where q's declared key is, and then its alias.
func (e *Execution) pointersOf(q *query) (keys []string) {
	if q != nil && q.keySum != "" {
		keys = append(keys, declaredKey(e.session.LedgerID, q.keySum))
	}
	if q != nil && q.aliasSum != "" {
		keys = append(keys, aliasKey(e.session.FamilyID, q.aliasSum))
		for i := 1; e.view != nil && i < min(len(e.view.marks), aliasDepth); i++ {
			keys = append(keys, aliasKey(e.view.marks[i].Family, q.aliasSum))
		}
	}
	return keys
}

// takePointers is given two values for each of keys.
func (e *Execution) takePointers(ctx context.Context, q *query, keys []string, kvs []*mvccpb.KeyValue) (err error) {
	q.facts = facts{now: time.Now()}
	pointers := make([]pointer, len(keys))
	for i, key := range keys {
		if pointers[i], err = parsePointer(key, kvs[2*i:]); err != nil {
			return err
		}
	}
	if q.keySum != "" {
		q.keyPointer, pointers = pointers[0], pointers[1:]
		if q.facts.byKey, err = e.l.follow(ctx, q.keyPointer); err != nil {
			return err
		}
	}
	for i, p := range pointers {
		if i == 0 {
			q.aliasPointer = p
		}
		r, err := e.l.follow(ctx, p)
		if err != nil {
			return err
		}
		// An ancestor's alias counts only if its action came before the fork.
		if r != nil && (i == 0 || e.view.marks.covering(r.ref()) != nil) {
			q.facts.byAlias = r
			break
		}
	}
	return nil
}
