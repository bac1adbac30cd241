package ledger

import (
	"context"
	"errors"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Backfill is for benchmarks. It gives a new family, in a ledger of its own, what
// count writes would leave once they had been seen and archived. It spares them
// their commits to etcd, and each answer must fit there.
func (e *Execution) Backfill(ctx context.Context, count int, write func(i int) (Request, *api.Response)) error {
	if _, err := e.Marks(ctx); err != nil {
		return err
	}
	m, err := e.l.beginMove(ctx, e.session.FamilyID)
	if err != nil || m == nil || m.head > 0 {
		return errors.Join(err, errors.New("only a new family can be backfilled"))
	}
	if err := m.giveNotice(ctx); err != nil {
		return err
	}
	buckets, postings := bucketEdit{}, shelving{}
	for int(m.frontier) < count {
		actions := make([]*leaving, min(count-int(m.frontier), maxSegmentActions))
		for i := range actions {
			req, answer := write(int(e.known.last))
			if actions[i], err = e.invent(e.l.newQuery(req), answer, buckets); err != nil {
				return err
			}
		}
		postings.add(actions)
		if err := m.writeSegment(ctx, actions); err != nil {
			return err
		}
	}
	// The family has no head yet, so nothing can search it before this.
	if err := m.shelve(ctx, postings); err != nil {
		return err
	}
	when, ops := buckets.save()
	for part := range slices.Chunk(ops, batch) {
		if err := m.commit(ctx, m.frontier, slices.Clone(when[:len(part)]), slices.Clone(part)); err != nil {
			return err
		}
		when = when[len(part):]
	}
	if err := m.commit(ctx, m.frontier, nil, []clientv3.Op{put(headKey(e.session.FamilyID), count)}); err != nil {
		return err
	}
	e.view.marks[0].Seen, e.view.dirty = seqSet{{1, uint64(count) + 1}}, true
	return e.Flush(ctx)
}

// invent returns the family's next action, already done, and adds its pointers to buckets.
func (e *Execution) invent(q *query, answer *api.Response, buckets bucketEdit) (*leaving, error) {
	r := e.newRecord(q)
	r.State, r.Sender, r.Answered, r.Status, r.FinishedAt = api.ActionDone, nil, true, answer.Status, r.CreatedAt
	e.known.last++
	for _, key := range e.pointersOf(q) {
		if buckets.of(key) == nil {
			buckets[bucketKey(key)] = stored[bucket]{value: bucket{}}
		}
		buckets.of(key).set(key, r.ref())
	}
	plain, err := encodeAnswer(answer)
	return &leaving{record: r, raw: put("", r).ValueBytes(), answer: e.l.cfg.Key.Seal(r.ID+"/"+bodyAnswer, plain)}, err
}
