package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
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
	// HasLookup is true when a reconciler can ask upstream about the action.
	HasLookup bool `json:"has_lookup,omitempty"`
	// ByGuest is true when the guest carries out the action and reports on it.
	ByGuest bool `json:"by_guest,omitempty"`
	// Proposal is set for an action that was sent for a staged write.
	Proposal *slot `json:"proposal,omitempty"`

	created, modified int64
	// inArchive is true when it was read from a segment, because etcd lacked it.
	inArchive bool
	// intent is set for a proposal's stub.
	intent string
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

func (r *record) unsettled() bool { return r.unknown() || r.Sender != nil }

// underway reports whether a result can be expected soon.
func (r *record) underway() bool {
	return r.State == api.ActionSending ||
		r.State == api.ActionInDoubt && r.Resent && r.Sender != nil && time.Now().Before(r.Sender.Deadline)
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
func (l *Ledger) records(ctx context.Context, refs ...ref) (found []*record, _ error) {
	archive := archiveReader{l: l}
	for part := range slices.Chunk(refs, batch) {
		keys := make([]string, len(part))
		for i, at := range part {
			keys[i] = at.key()
		}
		kvs, err := l.read(ctx, keys...)
		if err != nil {
			return nil, err
		}
		for i, kv := range kvs {
			r, err := parseRecord(kv)
			if kv == nil {
				r, err = archive.record(ctx, part[i])
			}
			if err != nil {
				return nil, err
			}
			if r != nil {
				found = append(found, r)
			}
		}
	}
	return found, nil
}

// span returns a family's actions from first to last, both included.
func (l *Ledger) span(ctx context.Context, family string, first, last uint64) (found []*record, _ error) {
	kvs, err := l.readRange(ctx, ref{family, first}.key(), ref{family, last + 1}.key())
	if err != nil {
		return nil, err
	}
	archive, pastArchive := archiveReader{l: l}, false
	for at := (ref{family, first}); at.Seq <= last; at.Seq++ {
		var r *record
		if len(kvs) > 0 && string(kvs[0].Key) == at.key() {
			r, err = parseRecord(kvs[0])
			kvs = kvs[1:]
		} else if !pastArchive {
			r, err = archive.record(ctx, at)
			pastArchive = r == nil
		}
		if err != nil {
			return nil, err
		}
		if r != nil {
			found = append(found, r)
		}
	}
	return found, nil
}

// find returns the action with an ID.
func (l *Ledger) find(ctx context.Context, project, id string) (*record, error) {
	found, err := l.locate(ctx, project, id, id+"\x00", 1)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, noAction(project, id)
	}
	return l.reread(ctx, found[0].at, project, id)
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
	if r.unsettled() {
		index = put(unsettledKey(r.Project, r.ID), r.ref())
	}
	ops := []clientv3.Op{put(r.ref().key(), r), index}
	if r.reconcilable() {
		ops = append(ops, put(doubtedKey, true))
	}
	return ops
}

// unchanged holds while r is the latest version. An archived action is changed by
// saving it in etcd again, where it then stays, so its absence there is proof
// enough, unless the whole family has gone.
func (r *record) unchanged() []clientv3.Cmp {
	if !r.inArchive {
		return []clientv3.Cmp{unchanged(r.ref().key(), r.modified)}
	}
	return []clientv3.Cmp{unchanged(r.ref().key(), 0), clientv3.Compare(clientv3.CreateRevision(frontierKey(r.FamilyID)), ">", 0)}
}

// errNoChange lets a change leave the record as it is.
var errNoChange = errors.New("no change")

// update applies change to the latest version of r, and commits with it the
// operations that change returns. It may call change more than once.
func (l *Ledger) update(ctx context.Context, r *record, change func(*record) ([]clientv3.Op, error)) (*record, error) {
	for {
		next := *r
		also, err := change(&next)
		if errors.Is(err, errNoChange) {
			return r, nil
		}
		if err != nil {
			return nil, err
		}
		resp, err := l.txn(ctx, r.unchanged(), slices.Concat(next.save(), also, next.eventsSince(ctx, r)))
		if err != nil {
			return nil, err
		}
		if resp.Succeeded {
			next.modified, next.inArchive = resp.Header.Revision, false
			return &next, nil
		}
		if r, err = l.reread(ctx, r.ref(), r.Project, r.ID); err != nil {
			return nil, err
		}
	}
}
