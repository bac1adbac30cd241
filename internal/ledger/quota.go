package ledger

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// MaxUnfinished bounds one session's commands under once that are running or in doubt.
	MaxUnfinished = 256
	// recountPause is the least time between two readings of those from etcd.
	recountPause = time.Second

	// These bound the answers that wait in memory for etcd or the store to come back.
	maxUnrecordedOfGuest = 32 << 20
	maxUnrecordedOfHost  = 128 << 20

	// keyBytes is about what etcd spends on a key, besides its name and value.
	keyBytes = 128
)

// Usage is what one session's actions have added to etcd and to the store, in
// bytes. No rollback takes any back, since none removes an action.
type Usage struct {
	Etcd  int64 `json:"etcd,omitempty"`
	Store int64 `json:"store,omitempty"`
}

func usageOf(ops ...clientv3.Op) (u Usage) {
	for _, op := range ops {
		u.Etcd += int64(keyBytes + len(op.KeyBytes()) + len(op.ValueBytes()))
	}
	return u
}

// bodyUsage is what putBody adds for a body of that size.
func bodyUsage(size int64) Usage {
	const record = 3 * keyBytes
	if size > maxInlineBytes {
		return Usage{Etcd: record, Store: size}
	}
	return Usage{Etcd: record + size*4/3}
}

// answerBytes is the size of what would be kept of an outcome.
func (o Outcome) answerBytes() int64 {
	if !o.keepsAnswer() {
		return 0
	}
	size := len(o.Response.Body)
	for name, values := range o.Response.Header {
		for _, value := range values {
			size += len(name) + len(value)
		}
	}
	return int64(size)
}

// charge adds to the session's usage, which is stored with its marks.
func (e *Execution) charge(u Usage) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.view
	before := v.used.Etcd + v.used.Store
	v.used, v.dirty = Usage{v.used.Etcd + u.Etcd, v.used.Store + u.Store}, true
	// A guest that reads no answer would otherwise never have it stored.
	if (v.used.Etcd+v.used.Store)>>20 != before>>20 {
		e.flushSoon()
	}
}

// checkQuota refuses a session that has used up its quota.
func (e *Execution) checkQuota(ctx context.Context) error {
	used, err := e.usage(ctx)
	switch quota := e.l.cfg.Quota; {
	case err != nil:
		return err
	case quota.Etcd > 0 && used.Etcd >= quota.Etcd:
		return quotaRefusal("records", quota.Etcd, "--max-ledger-mib")
	case quota.Store > 0 && used.Store >= quota.Store:
		return quotaRefusal("stored answers and archived records", quota.Store, "--max-ledger-store-mib")
	}
	return nil
}

func quotaRefusal(what string, quota int64, flag string) *api.Refusal {
	return refuse(api.RefusedQuota, nil, "This request was not sent, because this session's writes have used its %d MiB of %s: ask an operator to carry on in a fork, or to raise hostd's %s.", quota>>20, what, flag)
}

// admit refuses a new action for which there is no room. The caller has the turn.
func (e *Execution) admit(ctx context.Context, q *query) error {
	if e.unrecorded.Load() >= maxUnrecordedOfGuest || e.l.unrecorded.Load() >= maxUnrecordedOfHost {
		return LedgerDown()
	}
	if err := e.checkQuota(ctx); err != nil {
		return err
	}
	if !q.ByGuest {
		return nil
	}
	unfinished := e.unfinished()
	if len(unfinished) >= MaxUnfinished && time.Since(e.known.recounted) >= recountPause {
		// An operator may have resolved some.
		latest, err := e.l.records(ctx, unfinished...)
		if err != nil {
			return err
		}
		e.learn(latest...)
		e.known.recounted, unfinished = time.Now(), e.unfinished()
	}
	if len(unfinished) >= MaxUnfinished {
		return refuse(api.RefusedQuota, nil, "This command was not run, because %d of this session's commands under once are running or in doubt: let some finish, or ask an operator to resolve them.", MaxUnfinished)
	}
	return nil
}

func (e *Execution) unfinished() (own []ref) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for at, r := range e.view.unfinished {
		if r.SessionID == e.session.ID {
			own = append(own, at)
		}
	}
	return own
}

// holdUnrecorded counts an answer that stays in memory until release.
func (e *Execution) holdUnrecorded(o Outcome) (release func()) {
	add := func(n int64) {
		e.unrecorded.Add(n)
		e.l.unrecorded.Add(n)
	}
	size := recordBytes + o.answerBytes()
	add(size)
	return func() { add(-size) }
}
