package ledger

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// intake is how far a view has got with one family's actions.
type intake struct {
	// The view has every unseen action after skipped, up to read.
	skipped, read uint64
	// fetched is those up to skipped that a search has taken in since.
	fetched seqSet
}

// intakeOf is for a caller who has the turn.
func (e *Execution) intakeOf(family string) *intake {
	if e.known.intakes[family] == nil {
		e.known.intakes[family] = &intake{}
	}
	return e.known.intakes[family]
}

// catchUp takes into the view every unseen action up to the head that was last read, but
// leaves the archive to a search. If it fails, the next call goes on from where it stopped.
func (e *Execution) catchUp(ctx context.Context) error {
	ld := load{e: e}
	defer ld.end()
	for i := len(e.view.marks) - 1; i >= 0; i-- {
		f, last := e.view.marks[i], e.known.last
		if i > 0 {
			last = f.Head
		}
		in := e.intakeOf(f.Family)
		// A view that is only a little behind is spared the read of the frontier.
		if first := e.nextUnseen(f, in); first <= last && (in.read == 0 || last-first >= pageSize) {
			if err := e.skipArchive(ctx, in, ref{f.Family, first}, last); err != nil {
				return err
			}
		}
		for in.read < last {
			first := e.nextUnseen(f, in)
			upTo := min(first+pageSize-1, last)
			if first <= upTo {
				if err := ld.take(ctx, f.Family, run{first, upTo + 1}); err != nil {
					return err
				}
			}
			in.read = upTo
		}
	}
	return nil
}

func (e *Execution) nextUnseen(f *familyMarks, in *intake) uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return f.Seen.nextAbsent(in.read + 1)
}

// skipArchive passes over the archived actions from first to last. It takes in those
// that etcd has too, since the unfinished commands, which admit counts, are among them.
func (e *Execution) skipArchive(ctx context.Context, in *intake, first ref, last uint64) error {
	frontier, err := e.l.readFrontier(ctx, first.Family)
	if err != nil || frontier < first.Seq {
		return err
	}
	last = min(last, frontier)
	for item, err := range scanRange[record](ctx, e.l, first.key(), ref{first.Family, last + 1}.key()) {
		if err != nil {
			return err
		}
		if r := &item.value; r.ByGuest && r.unknown() {
			r.modified = item.revision
			e.learn(r)
		}
	}
	in.skipped, in.read = last, last
	return nil
}

// A load takes actions into a view. Past its first page, it needs a place among the host's large loads.
type load struct {
	e     *Execution
	count uint64
	large bool
}

func (ld *load) take(ctx context.Context, family string, actions run) error {
	ld.count += actions.to - actions.from
	if ld.count > pageSize && !ld.large {
		select {
		case ld.e.l.largeLoads <- struct{}{}:
			ld.large = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	page, err := ld.e.l.span(ctx, family, actions.from, actions.to-1)
	if err != nil {
		return err
	}
	if uint64(len(page)) != actions.to-actions.from {
		return api.Errorf(api.CodeDamaged, "the ledger has lost actions of family %s, between %d and %d", family, actions.from, actions.to-1)
	}
	ld.e.learn(page...)
	return nil
}

func (ld *load) end() {
	if ld.large {
		<-ld.e.l.largeLoads
	}
}

// learn takes versions of actions into the view, and reports whether any was news.
func (e *Execution) learn(records ...*record) (news bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.view == nil {
		return false // a courier that only waits for another's action
	}
	for _, r := range records {
		news = e.view.learn(r) || news
	}
	return news
}
