package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// record is an action as it is stored. One that has been shared is never
// changed: update makes a copy.
type record struct {
	summary
	Project string `json:"project"`
	Seq     uint64 `json:"seq"`
	Epoch   int64  `json:"epoch"`
	// Ancestors counts its family's, which orders the actions of one line. etcd's
	// revisions would too, but a restore from a backup does not keep them.
	Ancestors int `json:"ancestors,omitempty"`

	Fingerprint string `json:"fingerprint"`
	ScopeSum    string `json:"scope_sum,omitempty"`
	KeySum      string `json:"key_sum,omitempty"`
	likeness

	// Sender is set while something may still be sending the request.
	Sender *sender `json:"sender,omitempty"`
	// Failed is true when upstream turned the request down.
	Failed bool `json:"failed,omitempty"`
	// Answered is true when there is an answer to replay.
	Answered bool `json:"answered,omitempty"`
	// ResendUntil is when upstream may forget the request's idempotency key.
	ResendUntil time.Time `json:"resend_until,omitzero"`
	Resent      bool      `json:"resent,omitempty"`
	// ByGuest is true when the guest carries out the action and reports on it.
	ByGuest bool `json:"by_guest,omitempty"`

	created, modified int64
}

type sender struct {
	Token    string    `json:"token"`
	Host     string    `json:"host"`
	Process  string    `json:"process"`
	Deadline time.Time `json:"deadline"`
}

func (l *Ledger) newSender(limit time.Duration) *sender {
	return &sender{Token: rand.Text(), Host: l.cfg.HostID, Process: l.process, Deadline: time.Now().Add(limit).UTC()}
}

func (r *record) ref() ref { return ref{r.FamilyID, r.Seq} }

// binds reports whether the action had, or may have had, an effect.
func (r *record) binds() bool { return r.State != api.ActionVoid && !r.Failed }

func (r *record) unknown() bool { return r.State == api.ActionSending || r.State == api.ActionInDoubt }

// underway reports whether a result can be expected soon.
func (r *record) underway() bool {
	return r.State == api.ActionSending ||
		r.State == api.ActionInDoubt && r.Resent && r.Sender != nil && time.Now().Before(r.Sender.Deadline)
}

// newActionID returns an ID that sorts by time.
func newActionID(now time.Time) string {
	const digits = "234567abcdefghijklmnopqrstuvwxyz"
	var clock [11]byte
	for i, micros := len(clock)-1, now.UnixMicro(); i >= 0; i, micros = i-1, micros>>5 {
		clock[i] = digits[micros&31]
	}
	return "act_" + string(clock[:]) + strings.ToLower(rand.Text()[:9])
}

// parseRecord returns nil for a nil kv.
func parseRecord(kv *mvccpb.KeyValue) (*record, error) {
	if kv == nil {
		return nil, nil
	}
	r := &record{created: kv.CreateRevision, modified: kv.ModRevision}
	return r, decode(kv, r)
}

// records returns the actions at refs, and leaves out those that have expired.
func (l *Ledger) records(ctx context.Context, refs ...ref) ([]*record, error) {
	var found []*record
	for part := range slices.Chunk(refs, batch) {
		keys := make([]string, len(part))
		for i, at := range part {
			keys[i] = at.key()
		}
		kvs, err := l.read(ctx, keys...)
		if err != nil {
			return nil, err
		}
		if found, err = appendRecords(found, kvs); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func appendRecords(to []*record, kvs []*mvccpb.KeyValue) ([]*record, error) {
	for _, kv := range kvs {
		r, err := parseRecord(kv)
		if err != nil {
			return nil, err
		}
		if r != nil {
			to = append(to, r)
		}
	}
	return to, nil
}

// span returns a family's actions from first to last, both included.
func (l *Ledger) span(ctx context.Context, family string, first, last uint64) ([]*record, error) {
	kvs, err := l.readRange(ctx, ref{family, first}.key(), ref{family, last + 1}.key())
	if err != nil {
		return nil, err
	}
	return appendRecords(nil, kvs)
}

// find returns the action with an ID.
func (l *Ledger) find(ctx context.Context, project, id string) (*record, error) {
	kvs, err := l.read(ctx, idKey(project, id))
	if err != nil {
		return nil, err
	}
	var at ref
	if err := decode(kvs[0], &at); err != nil {
		return nil, err
	}
	return l.reread(ctx, at, project, id)
}

func (l *Ledger) reread(ctx context.Context, at ref, project, id string) (*record, error) {
	found, err := l.records(ctx, at)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[0].ID != id {
		return nil, noAction(project, id)
	}
	return found[0], nil
}

func noAction(project, id string) error {
	return api.Errorf(api.CodeNotFound, "project %q has no action %q: `cairn ledger list` shows them", project, id)
}

// save returns the operations that store r and keep its index in step.
func (r *record) save() []clientv3.Op {
	index := clientv3.OpDelete(unsettledKey(r.Project, r.ID))
	if r.unknown() || r.Sender != nil {
		index = put(unsettledKey(r.Project, r.ID), r.ref())
	}
	return []clientv3.Op{put(r.ref().key(), r), index}
}

// errNoChange lets a change leave the record as it is.
var errNoChange = errors.New("no change")

// update applies change to the latest version of r, and commits with it the
// operations that change returns. It may call change more than once.
func (l *Ledger) update(ctx context.Context, r *record, change func(*record) ([]clientv3.Op, error)) (*record, error) {
	for key := r.ref().key(); ; {
		next := *r
		also, err := change(&next)
		if errors.Is(err, errNoChange) {
			return r, nil
		}
		if err != nil {
			return nil, err
		}
		resp, err := l.txn(ctx, []clientv3.Cmp{unchanged(key, r.modified)}, append(next.save(), also...), clientv3.OpGet(key))
		if err != nil {
			return nil, err
		}
		if resp.Succeeded {
			next.modified = resp.Header.Revision
			return &next, nil
		}
		if r, err = parseRecord(firsts(resp)[0]); err != nil {
			return nil, err
		}
		if r == nil || r.ID != next.ID {
			return nil, noAction(next.Project, next.ID)
		}
	}
}
