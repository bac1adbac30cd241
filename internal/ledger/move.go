package ledger

import (
	"bytes"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/segment"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// The failpoints of archiving, each reached just after the step it names.
const (
	PointArchiveNoticed   = "archive.noticed"
	PointArchivePacked    = "archive.packed"
	PointArchiveShelved   = "archive.shelved"
	PointArchiveStored    = "archive.stored"
	PointArchiveCommitted = "archive.committed"
)

// ArchivePoints lists them in order.
var ArchivePoints = []string{PointArchiveNoticed, PointArchivePacked, PointArchiveShelved, PointArchiveStored, PointArchiveCommitted}

const (
	// maxSegmentBodyBytes ends a segment early, since it is made in memory.
	maxSegmentBodyBytes = 32 << 20
	// nestedOps is the size of a transaction within another. etcd allows 128
	// operations to the two together, so this lets one commit have some 4,000.
	nestedOps = 60
)

// A move takes a family's next actions to the archive. Its steps fail with
// errAgain if anything that they rest on has changed.
type move struct {
	l          *Ledger
	family     stored[family]
	quarantine stored[quarantine]
	// frontier is the last action that a segment has.
	frontier, head   uint64
	frontierRevision int64
}

// leaving is an action on its way to the archive.
type leaving struct {
	*record
	raw, answer, content []byte
	// stays is set for one that etcd keeps, though the segment has a copy.
	stays bool
	// frees is what its session was charged for that then leaves etcd.
	frees int64
}

// beginMove returns nil if the family is gone, or etcd may be about to be replaced.
func (l *Ledger) beginMove(ctx context.Context, id string) (*move, error) {
	kvs, err := l.read(ctx, familyKey(id), quarantineKey, frontierKey(id), headKey(id))
	if err != nil {
		return nil, err
	}
	m := &move{l: l, frontierRevision: kvs[2].GetModRevision()}
	m.family.revision, m.quarantine.revision = kvs[0].GetModRevision(), kvs[1].GetModRevision()
	err = errors.Join(decode(kvs[0], &m.family.value), decode(kvs[1], &m.quarantine.value), decode(kvs[2], &m.frontier), decode(kvs[3], &m.head))
	if err != nil || kvs[0] == nil || m.quarantine.value.Active {
		return nil, err
	}
	return m, nil
}

// next returns where the nth action after the frontier is, from 0.
func (m *move) next(n uint64) ref { return ref{m.family.value.ID, m.frontier + 1 + n} }

// read returns the next count actions.
func (m *move) read(ctx context.Context, count uint64) (all []*leaving, _ error) {
	kvs, err := m.l.readRange(ctx, m.next(0).key(), m.next(count).key())
	if err != nil {
		return nil, err
	}
	if uint64(len(kvs)) != count {
		return nil, m.explainGap(ctx)
	}
	for _, kv := range kvs {
		r, err := parseRecord(kv)
		if err != nil {
			return nil, err
		}
		all = append(all, &leaving{record: r, raw: kv.Value, stays: r.unsettled(), frees: r.claimBytes(len(kv.Value))})
	}
	return all, nil
}

// explainGap tells another archiver's work, or a purge, from a loss.
func (m *move) explainGap(ctx context.Context) error {
	latest, err := m.l.beginMove(ctx, m.family.value.ID)
	if err != nil {
		return err
	}
	if latest == nil || latest.frontier != m.frontier {
		return errAgain
	}
	return api.Errorf(api.CodeDamaged, "the ledger has lost actions of family %s, after %d", m.family.value.ID, m.frontier)
}

// run changes where things are read from, and never what is read, so it may stop anywhere.
func (m *move) run(ctx context.Context, actions []*leaving) error {
	if err := m.giveNotice(ctx); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointArchiveNoticed)
	if err := m.packPointers(ctx, actions); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointArchivePacked)
	postings := shelving{}
	postings.add(actions)
	if err := m.shelve(ctx, postings); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointArchiveShelved)
	ctx, release, err := m.l.cfg.Catalog.Pinned(ctx, m.l.cfg.HostID)
	if err != nil {
		return err
	}
	defer release()
	if actions, err = m.readBodies(ctx, actions); err != nil {
		return err
	}
	return m.writeSegment(ctx, actions)
}

// commit rewrites the frontier every time, which fails any other move or purge of the family.
func (m *move) commit(ctx context.Context, frontier uint64, when []clientv3.Cmp, ops []clientv3.Op) error {
	key := frontierKey(m.family.value.ID)
	when = append(when, unchanged(key, m.frontierRevision), unchanged(quarantineKey, m.quarantine.revision))
	resp, err := m.l.txn(ctx, when, append(ops, put(key, frontier)))
	if err != nil {
		return err
	}
	if !resp.Succeeded {
		return errAgain
	}
	m.frontier, m.frontierRevision = frontier, resp.Header.Revision
	return nil
}

// giveNotice shuts out the releases that know no archive. Each of their writes and
// collections reads the quarantine, and their retention reads every family.
func (m *move) giveNotice(ctx context.Context) error {
	f, q := &m.family.value, &m.quarantine.value
	if f.Archived && q.Archived {
		return nil
	}
	first := !q.Archived
	f.Archived, q.Archived = true, true
	ops := []clientv3.Op{put(familyKey(f.ID), f)}
	if first {
		ops = append(ops, put(quarantineKey, q))
	}
	err := m.commit(ctx, m.frontier, []clientv3.Cmp{unchanged(familyKey(f.ID), m.family.revision)}, ops)
	if first {
		m.quarantine.revision = m.frontierRevision
	}
	return err
}

// packPointers packs the actions' declared keys, and the family's aliases. It comes before
// the segment, so that a purge need not look for the loose keys of archived actions.
func (m *move) packPointers(ctx context.Context, actions []*leaving) error {
	var keys []string
	for _, r := range actions {
		if r.KeySum != "" {
			keys = append(keys, declaredKey(r.LedgerID, r.KeySum))
		}
	}
	slices.Sort(keys)
	var loose []stored[ref]
	for part := range slices.Chunk(slices.Compact(keys), batch) {
		kvs, err := m.l.read(ctx, part...)
		if err != nil {
			return err
		}
		for i, kv := range kvs {
			p := stored[ref]{key: part[i], revision: kv.GetModRevision()}
			if err := decode(kv, &p.value); err != nil {
				return err
			}
			if p.value.Family == m.family.value.ID {
				loose = append(loose, p)
			}
		}
	}
	for p, err := range scan[ref](ctx, m.l, aliasKey(m.family.value.ID, "")) {
		if err != nil {
			return err
		}
		loose = append(loose, p)
	}
	return m.pack(ctx, loose)
}

// readBodies returns the first actions, as many as fit in a segment, with their answers and
// contents. Their lookups and bytes to resend are not kept, since only an action in doubt needs them.
func (m *move) readBodies(ctx context.Context, actions []*leaving) ([]*leaving, error) {
	size := 0
	for item, err := range scanRange[body](ctx, m.l, m.next(0).bodyKey(""), m.next(uint64(len(actions))).bodyKey("")) {
		if err != nil {
			return nil, err
		}
		i, _ := slices.BinarySearchFunc(actions, item.key, func(r *leaving, key string) int {
			prefix := r.ref().bodyKey("")
			return strings.Compare(prefix, key[:len(prefix)])
		})
		r := actions[i]
		r.frees += int64(keyBytes + item.bytes)
		name := path.Base(item.key)
		if r.stays || name != bodyAnswer && name != bodyContent {
			continue
		}
		if size >= maxSegmentBodyBytes {
			return actions[:i], nil
		}
		if name == bodyContent {
			r.content = item.value.Sealed
			size += len(r.content)
			continue
		}
		r.answer = item.value.Sealed
		if item.value.Image != nil {
			r.answer, err = m.l.cfg.Store.ReadAll(ctx, *item.value.Image)
		}
		if store.IsDamage(err) {
			r.stays = true // with its reference, so that the answer can still be repaired
		} else if err != nil {
			return nil, err
		}
		size += len(r.answer)
	}
	return actions, nil
}

// writeSegment stores the actions, and then swaps them for the segment in one commit.
func (m *move) writeSegment(ctx context.Context, actions []*leaving) (err error) {
	first, end := m.next(0), m.next(uint64(len(actions)))
	last := ref{first.Family, end.Seq - 1}
	ids, newest := idRange{FirstID: afterAllIDs, Segment: last}, int64(0)
	s := &archived{Family: first.Family, First: first.Seq, Last: last.Seq}
	contents := make([]segment.Action, len(actions))
	for i, r := range actions {
		if r.State == api.ActionVoid {
			s.Void.add(r.Seq)
		}
		if r.Failed {
			s.Failed.add(r.Seq)
		}
		contents[i] = segment.Action{ID: r.ID, Record: r.raw, Answer: r.answer, Content: r.content}
		ids.FirstID, ids.LastID, newest = min(ids.FirstID, r.ID), max(ids.LastID, r.ID), max(newest, r.modified)
	}
	s.LastID = ids.LastID
	if s.Image, err = m.l.cfg.Store.Put(ctx, bytes.NewReader(segment.Encode(m.l.cfg.Key, s.sealedAs(), contents))); err != nil {
		return api.Errorf(api.CodeUnavailable, "store %s: %v", s.name(), err)
	}
	// The only other copy is about to go, so this one must be seen to open.
	if _, err := m.l.table(ctx, s); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointArchiveStored)

	credits, err := m.credits(ctx, actions)
	if err != nil {
		return err
	}
	ops := []clientv3.Op{put(segmentKey(last), s), put(idRangeKey(m.family.value.Project, ids.LastID), ids)}
	for part := range slices.Chunk(append(deletions(actions), credits...), nestedOps) {
		ops = append(ops, clientv3.OpTxn(nil, part, nil))
	}
	// A body changes only with its action, so this covers the bodies too.
	asRead := clientv3.Compare(clientv3.ModRevision(first.key()), "<", newest+1).WithRange(end.key())
	if err := m.commit(ctx, last.Seq, append(catalog.PinHeld(ctx), asRead), ops); err != nil {
		return err
	}
	failpoint.Hit(ctx, PointArchiveCommitted)
	return nil
}

// deletions removes from etcd the actions that do not stay, a run at a time.
func deletions(actions []*leaving) (ops []clientv3.Op) {
	start := 0
	for i, r := range actions {
		if r.stays {
			start = i + 1
			continue
		}
		ops = append(ops, clientv3.OpDelete(idKey(r.Project, r.ID)))
		if i+1 == len(actions) || actions[i+1].stays {
			from, to := actions[start].ref(), ref{r.FamilyID, r.Seq + 1}
			ops = append(ops,
				clientv3.OpDelete(from.key(), clientv3.WithRange(to.key())),
				clientv3.OpDelete(from.bodyKey(""), clientv3.WithRange(to.bodyKey(""))))
		}
	}
	return ops
}
