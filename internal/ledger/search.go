package ledger

import (
	"cmp"
	"context"
	"slices"
)

// firstFetch is how many actions a search reads at first. It reads more as it goes on.
const firstFetch = 2 * maxListed

// role is what an action may be to a request, in the order in which decide asks.
type role int

const (
	roleSame role = iota
	roleAlike
	roleHolder
)

// A clue is a term that an action must have to play a role.
type clue struct {
	role role
	term term
}

// clues must cover every index of the view that decide reads. Those for holders also
// find what refusalUnderway looks for.
func (q *query) clues() []clue {
	clues := append(q.holderClues(), clue{roleSame, termOf(q.fingerprint)})
	if q.takesGist() {
		clues = append(clues, clue{roleAlike, termOf(q.GistSum)})
	}
	return clues
}

func (q *query) holderClues() (clues []clue) {
	if q.AllowDivergence {
		for _, sum := range q.heldBySums {
			clues = append(clues, clue{roleHolder, termOf(sum)})
		}
		if len(clues) > 0 {
			clues = append(clues, clue{roleHolder, termOf(manyTargets)})
		}
		return clues
	}
	for _, p := range places(q.Lane, q.Origin) {
		clues = append(clues, clue{roleHolder, p.term()})
	}
	if q.keySum != "" {
		clues = append(clues, clue{roleHolder, termOf(q.keySum)})
	}
	return clues
}

// A lead is a run of one family's skipped actions, some of which may play a role.
type lead struct {
	role role
	// depth is the family's place in the marks, so the greatest is the oldest.
	depth int
	run
}

// byRank puts first the lead whose first action decide would prefer.
func byRank(a, b lead) int {
	return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(b.depth, a.depth), cmp.Compare(a.from, b.from))
}

// A search brings into the view those of the skipped actions that could change the
// decision on one request. Its user has the turn throughout, and calls end.
type search struct {
	load
	leads []lead
}

// newSearch reads nothing unless the view lacks an unseen action.
func (e *Execution) newSearch(ctx context.Context, q *query, clues []clue) (*search, error) {
	s := &search{load: load{e: e}}
	for depth, f := range e.view.marks {
		last := ref{f.Family, e.intakeOf(f.Family).skipped}
		e.mu.Lock()
		lacking := s.firstLacking(lead{depth: depth, run: run{from: 1}})
		e.mu.Unlock()
		if lacking > last.Seq {
			continue
		}
		terms := make([]term, len(clues))
		for i, c := range clues {
			terms[i] = c.term
		}
		found, err := e.l.postings(ctx, last, terms)
		if err != nil {
			return nil, err
		}
		for i, postings := range found {
			for _, p := range postings {
				// In the request's own scope only its own key holds it, and that is a clue of its own.
				if p.scope == "" || p.scope != q.scopeSum {
					s.leads = append(s.leads, lead{clues[i].role, depth, p.run})
				}
			}
		}
	}
	return s, nil
}

// searchFor returns the search that deciding on q needs.
func (e *Execution) searchFor(ctx context.Context, q *query) (*search, error) {
	if q.facts.stale || named(q, q.facts) != nil {
		return &search{}, nil // decide will not look at the view
	}
	return e.newSearch(ctx, q, q.clues())
}

// firstLacking returns the first action from l's start that the view may lack, and
// whose marks let it play l's role. The caller holds mu.
func (s *search) firstLacking(l lead) uint64 {
	f := s.e.view.marks[l.depth]
	fetched := s.e.intakeOf(f.Family).fetched
	for from := l.from; ; {
		next := fetched.nextAbsent(f.Seen.nextAbsent(from))
		if l.role == roleHolder {
			next = f.Waived.nextAbsent(next)
		}
		if next == from {
			return from
		}
		from = next
	}
}

// best returns the open lead of the highest rank. The caller holds mu.
func (s *search) best() (_ lead, found bool) {
	for i, l := range s.leads {
		s.leads[i].from = s.firstLacking(l)
	}
	s.leads = slices.DeleteFunc(s.leads, func(l lead) bool { return l.from >= l.to })
	if len(s.leads) == 0 {
		return lead{}, false
	}
	return slices.MinFunc(s.leads, byRank), true
}

// against returns a lead that could change d. The caller has held mu since it
// decided: what d rests on could otherwise have left the view.
func (s *search) against(q *query, d decision) (_ lead, found bool) {
	l, found := s.best()
	switch {
	case !found || len(s.e.view.twins[q.fingerprint]) > 0:
		return l, false
	case d.verdict == verdictAnswer && d.actions[0].Fingerprint == q.fingerprint:
		return l, s.outranks(l, roleSame, d.actions[0])
	case d.verdict == verdictAnswer:
		return l, s.outranks(l, roleAlike, d.actions[0])
	case d.verdict == verdictHold && len(d.actions) == maxListed:
		return l, s.outranks(l, roleHolder, d.actions[maxListed-1])
	}
	return l, true
}

func (s *search) outranks(l lead, as role, r *record) bool {
	depth := slices.IndexFunc(s.e.view.marks, func(f *familyMarks) bool { return f.Family == r.FamilyID })
	return byRank(l, lead{as, depth, run{from: r.Seq}}) < 0
}

// fetch takes in the first page of a lead.
func (s *search) fetch(ctx context.Context, l lead) error {
	size := min(max(firstFetch, s.count), pageSize)
	family, page := s.e.view.marks[l.depth].Family, run{l.from, min(l.to, l.from+size)}
	if err := s.take(ctx, family, page); err != nil {
		return err
	}
	in := s.e.intakeOf(family)
	for seq := page.from; seq < page.to; seq++ {
		in.fetched.add(seq)
	}
	return nil
}

// fetchHolders takes in what view.holding needs for q. The caller has the turn.
func (e *Execution) fetchHolders(ctx context.Context, q *query) error {
	s, err := e.newSearch(ctx, q, q.holderClues())
	if err != nil {
		return err
	}
	defer s.end()
	for {
		e.mu.Lock()
		l, found := s.best()
		if found {
			by := e.view.holding(q)
			found = len(by) < maxListed || s.outranks(l, roleHolder, by[maxListed-1])
		}
		e.mu.Unlock()
		if !found {
			return nil
		}
		if err := s.fetch(ctx, l); err != nil {
			return err
		}
	}
}
