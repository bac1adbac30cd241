package ledger

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/segment"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// maxSegmentActions is part of the format: a reader looks no further for a segment's end.
	maxSegmentActions = 1000
	// cachedTables is how many segments' tables a host keeps, at about 1 MiB each.
	cachedTables = 16
)

func frontierKey(family string) string   { return root + "frontiers/" + family }
func segmentPrefix(family string) string { return root + "segments/" + family + "/" }
func segmentKey(last ref) string         { return fmt.Sprintf("%s%016x", segmentPrefix(last.Family), last.Seq) }

// archived is etcd's record of a segment, which has a family's actions from First to Last.
type archived struct {
	Family string      `json:"family"`
	First  uint64      `json:"first"`
	Last   uint64      `json:"last"`
	LastID string      `json:"last_id"`
	Image  store.Image `json:"image"`
	// Void and Failed let the actions be counted without reading them.
	Void   seqSet `json:"void,omitempty"`
	Failed seqSet `json:"failed,omitempty"`

	revision int64
}

func (s *archived) name() string {
	return fmt.Sprintf("actions %d to %d of family %s", s.First, s.Last, s.Family)
}

// sealedAs keeps one segment from passing for another.
func (s *archived) sealedAs() string {
	return fmt.Sprintf("ledger segment %s/%d/%d", s.Family, s.First, s.Last)
}

func (s *archived) has(at ref) bool {
	return s != nil && at.Family == s.Family && s.First <= at.Seq && at.Seq <= s.Last
}

// Segments is the records through which the ledger keeps its archive in the store.
var Segments = catalog.Holder{Prefix: root + "segments/", Roots: func(kv *mvccpb.KeyValue) ([]catalog.Root, error) {
	var s archived
	if err := decode(kv, &s); err != nil {
		return nil, err
	}
	return []catalog.Root{{Owner: "the ledger's archive of " + s.name(), Image: s.Image}}, nil
}}

// archiveError is for actions that exist and cannot be read.
type archiveError struct{ error }

func (e archiveError) Unwrap() error { return e.error }

func (s *archived) unreadable(cause error) error {
	if store.IsDamage(cause) {
		return archiveError{api.Errorf(api.CodeDamaged, "the ledger's archive of %s is damaged (%v): put that pack back from a backup", s.name(), cause)}
	}
	return archiveError{api.Errorf(api.CodeUnavailable, "the ledger's archive of %s cannot be read from the store: %v", s.name(), cause)}
}

// readFrontier returns a family's last archived action, or 0.
func (l *Ledger) readFrontier(ctx context.Context, family string) (frontier uint64, _ error) {
	kvs, err := l.read(ctx, frontierKey(family))
	if err != nil {
		return 0, err
	}
	err = decode(kvs[0], &frontier)
	return frontier, err
}

// segmentOf returns nil only if the archive has not reached at, or its family has expired.
func (l *Ledger) segmentOf(ctx context.Context, at ref) (*archived, error) {
	end := segmentKey(ref{at.Family, at.Seq + maxSegmentActions})
	resp, err := l.txn(ctx, nil, []clientv3.Op{
		clientv3.OpGet(frontierKey(at.Family)), clientv3.OpGet(segmentKey(at), clientv3.WithRange(end), clientv3.WithLimit(1)),
	})
	if err != nil {
		return nil, err
	}
	var frontier uint64
	kvs := firsts(resp)
	s := &archived{revision: kvs[1].GetModRevision()}
	if err := errors.Join(decode(kvs[0], &frontier), decode(kvs[1], s)); err != nil {
		return nil, err
	}
	if s.has(at) {
		return s, nil
	}
	if at.Seq == 0 || at.Seq > frontier {
		return nil, nil
	}
	return nil, lostSegment(at)
}

func lostSegment(at ref) error {
	return archiveError{api.Errorf(api.CodeDamaged, "the ledger has lost its record of the segment with action %d of family %s: restore etcd from a backup", at.Seq, at.Family)}
}

// table returns a segment's entries, which the caller must not change.
func (l *Ledger) table(ctx context.Context, s *archived) ([]segment.Entry, error) {
	if entries, ok := l.tables.Get(s.Image); ok {
		return entries, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Patience)
	defer cancel()
	entries, err := segment.ReadTable(l.cfg.Key, s.sealedAs(), l.cfg.Store.Reader(ctx, s.Image))
	if err == nil && uint64(len(entries)) != s.Last-s.First+1 {
		err = fmt.Errorf("it has %d actions, so it is %w", len(entries), store.ErrCorrupt)
	}
	if err != nil {
		return nil, s.unreadable(err)
	}
	l.tables.Add(s.Image, entries)
	return entries, nil
}

// recordIn returns an action as it was when s was committed. That revision is later
// than every version that etcd had, and earlier than any that it has had since.
func (l *Ledger) recordIn(ctx context.Context, s *archived, seq uint64) (*record, error) {
	entries, err := l.table(ctx, s)
	if err != nil {
		return nil, err
	}
	r := &record{modified: s.revision, inArchive: true}
	if err := catalog.Decode([]byte("of an archived action"), entries[seq-s.First].Record, r); err != nil {
		return nil, s.unreadable(err)
	}
	return r, nil
}

// archiveReader saves looking up one segment for each of its actions.
type archiveReader struct {
	l    *Ledger
	last *archived
}

// record returns an action that etcd was just found to lack, or nil if there is none.
// An action leaves etcd in the commit that records its segment, so one of the two reads finds it.
func (a *archiveReader) record(ctx context.Context, at ref) (_ *record, err error) {
	if !a.last.has(at) {
		a.last, err = a.l.segmentOf(ctx, at)
	}
	if err != nil || a.last == nil {
		return nil, err
	}
	return a.l.recordIn(ctx, a.last, at.Seq)
}

// archivedBody returns r's sealed answer or content, which etcd was just found to lack.
func (l *Ledger) archivedBody(ctx context.Context, q *query, r *record, name string) ([]byte, error) {
	s, err := l.segmentOf(ctx, r.ref())
	if err != nil {
		return nil, err
	}
	if s == nil {
		return nil, noBody(r, name)
	}
	entries, err := l.table(ctx, s)
	if err != nil {
		return nil, err
	}
	entry := entries[r.Seq-s.First]
	at, size := entry.AnswerAt, entry.AnswerSize
	if name == bodyContent {
		at, size = entry.AnswerAt+entry.AnswerSize, entry.ContentSize
	}
	if size == 0 {
		return nil, noBody(r, name)
	}
	if size > maxInlineBytes && q.Room != nil {
		if err := q.Room(size); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timing.Patience)
	defer cancel()
	sealed := make([]byte, size)
	if _, err := l.cfg.Store.Reader(ctx, s.Image).ReadAt(sealed, at); err != nil {
		return nil, s.unreadable(err)
	}
	return sealed, nil
}
