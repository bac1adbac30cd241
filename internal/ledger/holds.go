package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	// maxHolds bounds the lanes on which one session's holds are recorded.
	maxHolds = 16
	// maxHeldTargets bounds the targets that are recorded with each.
	maxHeldTargets = 8
)

func holdsKey(project, session string) string { return root + "holds/" + project + "/" + session }

// sessionHolds records the writes that were held, one for each lane. No decision
// rests on it. Whether a hold still stands is worked out by whoever reads it, so
// it is lifted for a session that is not running too.
type sessionHolds struct {
	Session string `json:"session"`
	// Begun is that of the marks, so a rollback leaves these holds behind.
	Begun string `json:"begun"`
	Holds []hold `json:"holds"`
}

// hold keeps only what decides a hold: not the body, nor the connection.
type hold struct {
	Lane     string    `json:"lane"`
	Method   string    `json:"method"`
	Origin   string    `json:"origin"`
	Path     string    `json:"path"`
	ScopeSum string    `json:"scope_sum,omitempty"`
	KeySum   string    `json:"key_sum,omitempty"`
	Since    time.Time `json:"since"`
	// TargetSums is set for a write that only actions with these targets hold.
	TargetSums []string `json:"target_sums,omitempty"`
	Operation  string   `json:"operation,omitempty"`
	// Oldest is the first action that held the write, and Head the family's last
	// at the time. A later action does not bring back a hold that was lifted.
	Oldest ref    `json:"oldest"`
	Head   uint64 `json:"head"`
	// Nearest explains the hold, until that action is seen or waived.
	Nearest *nearest `json:"nearest,omitempty"`
}

func (h hold) query() *query {
	return &query{
		Request:  Request{Method: h.Method, Origin: h.Origin, Path: h.Path, Lane: h.Lane, AllowDivergence: len(h.TargetSums) > 0},
		scopeSum: h.ScopeSum, keySum: h.KeySum, heldBySums: h.TargetSums,
	}
}

// covers reports whether an action had begun when the write was held.
func (h hold) covers(v *view, r *record) bool {
	return r.FamilyID != v.marks[0].Family || r.Seq <= h.Head
}

func (s sessionHolds) save(key string) []clientv3.Op {
	if len(s.Holds) == 0 {
		return []clientv3.Op{clientv3.OpDelete(key)}
	}
	return []clientv3.Op{put(key, s)}
}

// noteHold records that q was held. The caller has neither the turn nor mu.
func (e *Execution) noteHold(q *query) {
	// It keeps the turn while it reads the archive, and a capture waits only twice this long for that.
	ctx, cancel := context.WithTimeout(context.Background(), e.l.cfg.Timing.Call)
	defer cancel()
	if err := e.recordHold(ctx, q); err != nil {
		e.l.cfg.Log.Warn("ledger: could not record a hold", "session", e.session.ID, "error", err)
	}
}

func (e *Execution) recordHold(ctx context.Context, q *query) error {
	release, err := e.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	defer e.fitView()
	for key := holdsKey(e.session.Project, e.session.ID); !e.known.stale; {
		var before sessionHolds
		kvs, err := e.l.read(ctx, key)
		if err != nil {
			return err
		}
		if err := decode(kvs[0], &before); err != nil {
			return err
		}
		if before.Begun != e.known.begun {
			before.Holds = nil
		}
		if err := e.prepareHolds(ctx, before.Holds, q); err != nil {
			return err
		}
		holds, news := e.withHold(slices.Clone(before.Holds), q)
		if !news {
			return nil
		}
		after := sessionHolds{Session: e.session.ID, Begun: e.known.begun, Holds: holds}
		ops := append(after.save(key), holdEvents(ctx, &e.session, before.Holds, holds)...)
		resp, err := e.l.txn(ctx, append(e.asLastRead(), unchanged(key, kvs[0].GetModRevision())), ops)
		if err != nil || resp.Succeeded {
			return err
		}
		if _, err := e.sync(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// prepareHolds takes into the view what withHold reads.
func (e *Execution) prepareHolds(ctx context.Context, holds []hold, q *query) error {
	if err := e.catchUp(ctx); err != nil {
		return err
	}
	queries := []*query{q}
	for _, h := range holds {
		queries = append(queries, h.query())
	}
	if q.AllowDivergence {
		for _, sum := range q.heldBySums {
			queries = append(queries, hold{TargetSums: []string{sum}}.query())
		}
	}
	for _, each := range queries {
		if err := e.fetchHolders(ctx, each); err != nil {
			return err
		}
	}
	return nil
}

// withHold adds q to the holds that still stand. Only a new action, a new lane or the
// passing of the nearest action is news, so a guest cannot make etcd grow by trying again.
func (e *Execution) withHold(holds []hold, q *query) (_ []hold, news bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	holds = slices.DeleteFunc(holds, func(h hold) bool {
		by := e.view.holding(h.query())
		return len(by) == 0 || !h.covers(e.view, by[0])
	})
	by := e.view.holding(q)
	if len(by) == 0 {
		return nil, false
	}
	next := hold{
		Lane: q.Lane, Method: q.Method, Origin: q.Origin, Path: q.Path, ScopeSum: q.scopeSum, KeySum: q.keySum,
		Operation: q.Operation, Since: time.Now().UTC(), Oldest: by[0].ref(), Head: e.known.last, Nearest: q.nearest,
	}
	for _, sum := range q.heldBySums {
		if q.AllowDivergence && len(next.TargetSums) < maxHeldTargets && len(e.view.missedLike(1, sum)) > 0 {
			next.TargetSums = append(next.TargetSums, sum)
		}
	}
	i := slices.IndexFunc(holds, func(h hold) bool { return h.Lane == q.Lane })
	if i < 0 {
		return append(holds, next), len(holds) < maxHolds
	}
	news = !holds[i].covers(e.view, by[len(by)-1]) || holds[i].Nearest.passed(e.view.marks) && !q.nearest.passed(e.view.marks)
	next.Since = holds[i].Since
	holds[i] = next
	return holds, news
}

// Holds returns, by session ID, the writes that were held and would be again
// under the same policy. The sessions are of one project. It takes one read if
// none of them is held.
func (l *Ledger) Holds(ctx context.Context, sessions ...*catalog.Session) (map[string][]api.Hold, error) {
	if len(sessions) == 0 {
		return nil, nil
	}
	prefix := holdsKey(sessions[0].Project, "")
	if len(sessions) == 1 {
		prefix += sessions[0].ID
	}
	standing := map[string][]api.Hold{}
	for noted, err := range scan[sessionHolds](ctx, l, prefix) {
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(sessions, func(s *catalog.Session) bool { return s.ID == noted.value.Session })
		if i < 0 || sessions[i].Rewind || !sessions[i].Alive() {
			continue
		}
		if standing[sessions[i].ID], err = l.standing(ctx, sessions[i], noted); err != nil {
			return nil, err
		}
	}
	return standing, nil
}

// standing also drops the holds that have been lifted, so that none is searched for twice.
func (l *Ledger) standing(ctx context.Context, s *catalog.Session, noted stored[sessionHolds]) (holds []api.Hold, _ error) {
	m, err := l.loadMarks(ctx, s)
	if api.HasCode(err, api.CodeWrongState) || err == nil && m.value.Begun != noted.value.Begun {
		return nil, nil // it has been deleted or rolled back
	}
	if err != nil {
		return nil, err
	}
	kept := sessionHolds{Session: s.ID, Begun: noted.value.Begun}
	for _, h := range noted.value.Holds {
		by, err := l.firstHolder(ctx, m.value.Marks, h)
		if err != nil {
			return nil, err
		}
		if by != nil {
			kept.Holds = append(kept.Holds, h)
			holds = append(holds, h.Nearest.addTo(m.value.Marks, api.Hold{
				Lane: h.Lane, Method: h.Method, Origin: h.Origin, Path: h.Path, Since: h.Since, ActionID: by.ID,
				Detail: fmt.Sprintf("its writes to %s are held by action %s: see `cairn ledger holds %s`", h.Lane, by.ID, s.Name),
			}))
		}
	}
	if key := holdsKey(s.Project, s.ID); len(kept.Holds) < len(noted.value.Holds) {
		_, _ = l.txn(ctx, []clientv3.Cmp{unchanged(key, noted.revision)}, kept.save(key)) // the next reader tries again
	}
	return holds, nil
}

func (l *Ledger) firstHolder(ctx context.Context, m marks, h hold) (*record, error) {
	m = m.from(h.Oldest)
	m[0].Head = h.Head
	for r, err := range l.unseen(ctx, m) {
		if err != nil {
			return nil, err
		}
		if len(viewLacking(m, r).holding(h.query())) > 0 {
			return r, nil
		}
	}
	return nil, nil
}

// viewLacking is the view of a guest that lacks only r.
func viewLacking(m marks, r *record) *view {
	v := newView(m)
	v.insert(r)
	return v
}
