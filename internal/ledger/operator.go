package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Release frees the declared key of a finished action. For one that happened
// and has no answer to replay, it also lets a guest that has been told so make
// the same request anew.
func (l *Ledger) Release(ctx context.Context, project, id, by string) (api.Action, error) {
	r, err := l.lookUp(ctx, project, id)
	if err != nil {
		return api.Action{}, err
	}
	r, err = l.update(ctx, r, func(r *record) ([]clientv3.Op, error) {
		switch {
		case r.unknown():
			return nil, api.Errorf(api.CodeWrongState, "action %s is %s: only a finished action can be released, so wait for it or resolve it", r.ID, r.State)
		case r.KeySum == "" && (r.Answered || !r.binds()):
			return nil, api.Errorf(api.CodeWrongState, "action %s has no declared key to release: to lift its hold on a session, waive it", r.ID)
		case r.Release != nil:
			return nil, errNoChange
		}
		r.Release = &keyRelease{By: by, At: time.Now().UTC()}
		return nil, nil
	})
	return l.describeOne(ctx, r, err)
}

// quarantine is the record that every claim compares.
type quarantine struct {
	Active bool      `json:"active"`
	By     string    `json:"by,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Generation changes with each quarantine. Executions then drop what they
	// have cached, since etcd may have gone back to before it was read.
	Generation string `json:"generation"`
	archiveNotice
}

func (l *Ledger) readQuarantine(ctx context.Context) (q quarantine, revision int64, _ error) {
	kvs, err := l.read(ctx, quarantineKey)
	if err != nil {
		return q, 0, err
	}
	err = decode(kvs[0], &q)
	return q, kvs[0].GetModRevision(), err
}

// Quarantine reports whether writes are refused.
func (l *Ledger) Quarantine(ctx context.Context) (api.Quarantine, error) {
	q, _, err := l.readQuarantine(ctx)
	return api.Quarantine{Active: q.Active, By: q.By, At: q.At}, err
}

// DeclareAllDead is DeclareDead for every host, once etcd has been restored.
func (l *Ledger) DeclareAllDead(ctx context.Context) error {
	records, err := l.unsettled(ctx)
	declared := map[string]bool{}
	for _, r := range records {
		if r.Sender != nil && !declared[r.Sender.Host] {
			declared[r.Sender.Host] = true
			err = errors.Join(err, l.DeclareDead(ctx, r.Sender.Host))
		}
	}
	return err
}

// SetQuarantine refuses every write in the cluster, or allows them again. Turn
// it on after restoring etcd from a backup, before any host serves: the backup
// lacks the latest actions, so the ledger would let them be repeated.
func (l *Ledger) SetQuarantine(ctx context.Context, active bool, by string) error {
	for {
		q, revision, err := l.readQuarantine(ctx)
		if err != nil {
			return err
		}
		changes := active || q.Active
		q.Active, q.By, q.At = active, by, time.Now().UTC()
		if active {
			q.Generation = rand.Text()
		}
		ops := []clientv3.Op{put(quarantineKey, q)}
		if changes {
			ops = append(ops, q.event(ctx))
		}
		// Without the comparison, this could undo the archiver's notice.
		resp, err := l.txn(ctx, []clientv3.Cmp{unchanged(quarantineKey, revision)}, ops)
		if err != nil || resp.Succeeded {
			return err
		}
	}
}
