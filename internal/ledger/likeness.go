package ledger

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// likeness is what relates an action to requests that are not identical to it.
// Its fields are sums of a Request's. Either may be absent from any record.
type likeness struct {
	GistSum    string   `json:"gist_sum,omitempty"`
	TargetSums []string `json:"target_sums,omitempty"`
}

// liken works out the sums of q's gist and targets.
func (q *query) liken(sum func(kind string, parts ...string) string) {
	if q.Gist != nil {
		q.GistSum = sum("gist", string(q.Gist))
	}
	for _, target := range q.Targets {
		q.TargetSums = append(q.TargetSums, sum("target", q.Origin, target))
	}
	for _, target := range q.HeldBy {
		q.heldBySums = append(q.heldBySums, sum("target", q.Origin, target))
	}
}

// takesGist reports whether an action with q's gist can answer it.
func (q *query) takesGist() bool { return q.GistSum != "" && !q.Exact }

// matches reports whether r can answer q.
func (q *query) matches(r *record) bool {
	return r.Fingerprint == q.fingerprint || q.takesGist() && r.GistSum == q.GistSum
}

// likenesses indexes a view's actions by the sums of their gists and targets,
// which are of different kinds and so never equal.
type likenesses struct{ index[string] }

func (l likenesses) insert(r *record, mayHold bool) {
	if r.GistSum != "" && r.binds() {
		l.add(r.GistSum, r)
	}
	if mayHold {
		for _, target := range r.TargetSums {
			l.add(target, r)
		}
	}
}

func (l likenesses) drop(r *record) {
	l.remove(r.GistSum, r)
	for _, target := range r.TargetSums {
		l.remove(target, r)
	}
}

// missedLike returns the oldest missed actions that have any of the sums.
func (v *view) missedLike(limit int, sums ...string) (found []*record) {
	for _, sum := range sums {
		taken := 0
		for _, r := range v.alike.index[sum] {
			if taken == limit {
				break
			}
			if v.missed(r) {
				found, taken = append(found, r), taken+1
			}
		}
	}
	slices.SortFunc(found, byAge)
	found = slices.Compact(found)
	return found[:min(len(found), limit)]
}

// notePass stops showing a hold on the same operation as q, which has been done.
// The actions behind it stay missed, so nothing else would.
func (e *Execution) notePass(ctx context.Context, q *query) {
	if len(q.TargetSums) == 0 {
		return
	}
	var noted sessionHolds
	key := holdsKey(e.session.Project, e.session.ID)
	kvs, err := e.l.read(ctx, key)
	if err != nil || decode(kvs[0], &noted) != nil {
		return // no decision rests on what is shown
	}
	before := len(noted.Holds)
	noted.Holds = slices.DeleteFunc(noted.Holds, func(h hold) bool {
		return len(h.TargetSums) > 0 && h.Origin == q.Origin && h.Path == q.Path && h.Operation == q.Operation
	})
	if len(noted.Holds) < before {
		_, _ = e.l.txn(ctx, []clientv3.Cmp{unchanged(key, kvs[0].GetModRevision())}, noted.save(key))
	}
}
