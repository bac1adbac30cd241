package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// randomRig makes histories from so few parts that requests often meet them.
type randomRig struct {
	*archiveRig
	*rand.Rand
	// history has every action as it is now, whatever the archive says.
	history []*record
}

// unwritten is how many actions a random family claims before its first, and has seen.
// It makes the history cross from one size of shelves to the next.
const unwritten = 16*shelfActions - 50

func (r *randomRig) oneIn(n int) bool { return r.IntN(n) == 0 }

func (r *randomRig) name(kind string, n int) string { return fmt.Sprint(kind, r.IntN(n)) }

func (r *randomRig) request() Request {
	req := Request{
		Method: "POST", Origin: r.name("https://", 5), Path: r.name("/", 2), Lane: r.name("lane", 5),
		Fingerprint: []byte(r.name("", 600)), Exact: r.oneIn(4), AllowDivergence: r.oneIn(4),
		Targets: []string{r.name("ref", 8)}, HeldBy: []string{r.name("ref", 12), r.name("ref", 12)},
	}
	if r.oneIn(3) {
		req.Gist = []byte(r.name("", 100))
	}
	if r.oneIn(3) {
		req.Origin, req.Lane = "https://keyed", r.name("keyed", 2)
		req.Key, req.KeyScope = r.name("", 200), fmt.Sprint(r.oneIn(10))
	}
	if r.oneIn(4) {
		req.Alias = r.name("", 3)
	}
	if r.oneIn(30) {
		for i := range maxPostedTargets {
			req.Targets = append(req.Targets, fmt.Sprint("ref", 8+i))
		}
	}
	return req
}

func (r *randomRig) settle(a *record) {
	a.State = []api.ActionState{api.ActionVoid, api.ActionInDoubt, api.ActionDone}[min(r.IntN(10), 2)]
	done := a.State == api.ActionDone
	a.Sender, a.Failed, a.Answered, a.ByGuest = nil, done && r.oneIn(8), done && !r.oneIn(8), r.oneIn(4)
	if done && r.oneIn(8) {
		a.Resolution = &resolution{Happened: true}
	}
	if done && r.oneIn(8) {
		a.Release = &keyRelease{}
	}
}

// grow gives a new family a history, archives most of it, and changes some of that.
func (r *randomRig) grow(family string, from catalog.Marks) catalog.Marks {
	e := r.start(family, from)
	must(r.txn(r.ctx, nil, []clientv3.Op{put(frontierKey(family), unwritten), put(headKey(family), unwritten)}))
	must(e.Marks(r.ctx))
	for _, count := range []int{40, 40, 40, 10} {
		r.archiver.Most = 10 + r.IntN(30)
		r.archive()
		ops := map[string]clientv3.Op{}
		for range count {
			q := r.newQuery(r.request())
			a := e.newRecord(q)
			r.settle(a)
			e.known.last++
			r.history, ops[a.ref().key()] = append(r.history, a), put(a.ref().key(), a)
			if key := aliasKey(family, q.aliasSum); q.aliasSum != "" {
				ops[key] = put(key, a.ref())
			}
		}
		must(r.txn(r.ctx, nil, append(slices.Collect(maps.Values(ops)), put(headKey(family), e.known.last))))
	}
	for range 10 {
		a := r.history[r.IntN(len(r.history))]
		r.settle(a)
		must(r.txn(r.ctx, nil, []clientv3.Op{put(a.ref().key(), a)}))
	}
	return must(e.Marks(r.ctx))
}

func (r *randomRig) randomMarks(line catalog.Marks) marks {
	m := must(decodeMarks(line))
	for _, f := range m {
		f.Seen = seqSet{{1, unwritten + 1}}
		seen, told, waived := r.Float64(), r.Float64()/2, r.Float64()
		for seq := uint64(unwritten + 1); seq <= f.Head; seq++ {
			switch {
			case r.Float64() < seen:
				f.Seen.add(seq)
			case r.Float64() < told:
				f.Told.add(seq)
			}
			if r.Float64() < waived {
				f.Waived.add(seq)
			}
		}
	}
	return m
}

// wholeView is e's view as it would be with every action taken in.
func (r *randomRig) wholeView(e *Execution) *view {
	v := newView(must(decodeMarks(must(e.view.marks.encode()))))
	v.open, v.twins = e.view.open, e.view.twins
	for _, a := range r.history {
		v.learn(a)
	}
	return v
}

func refsOf(records []*record) (refs []ref) {
	for _, r := range records {
		refs = append(refs, r.ref())
	}
	return refs
}

// compare decides on one request both ways, and returns its ticket if it is answered.
func (r *randomRig) compare(e *Execution) (decision, *ticket) {
	q := r.newQuery(r.request())
	release := must(e.takeTurn(r.ctx))
	if r.oneIn(2) {
		e.shed()
	}
	check(e.prepare(r.ctx, q, true))
	whole := r.wholeView(e)
	r.equal("unfinished commands", len(e.view.unfinished), len(whole.unfinished))
	if r.oneIn(4) {
		check(e.fetchHolders(r.ctx, q))
		r.equal("holders", fmt.Sprint(refsOf(e.view.holding(q))), fmt.Sprint(refsOf(whole.holding(q))))
	}
	release()

	want := decide(q, q.facts, whole)
	got, t, err := e.step(r.ctx, q, false)
	check(err)
	r.equal(fmt.Sprintf("the decision on %+v", q.Request), fmt.Sprint(got.verdict, refsOf(got.actions)), fmt.Sprint(want.verdict, refsOf(want.actions)))
	return got, t
}

func (r *randomRig) compareTallies(m marks) {
	var want tally
	for _, a := range r.history {
		if !m.of(a.FamilyID).Seen.has(a.Seq) {
			want.add(a.State == api.ActionVoid, a.Failed)
		}
	}
	r.equal("the tally", must(r.countUnseen(r.ctx, m)), want)
}

func TestASearchDecidesAsTheWholeHistoryWould(t *testing.T) {
	verdicts := map[verdict]bool{}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &randomRig{archiveRig: newArchiveRig(t), Rand: rand.New(rand.NewPCG(seed, 0))}
			line := r.grow("child", r.grow("parent", nil))
			for range 8 {
				m := r.randomMarks(line)
				r.compareTallies(m)
				e := r.start("child", must(m.encode()))
				must(e.Marks(r.ctx))
				var open []*ticket
				for range 40 {
					d, t := r.compare(e)
					verdicts[d.verdict] = true
					switch {
					case t == nil:
					case r.oneIn(2):
						t.respond(d.actions[0], nil, true).Seen()
					default:
						t.refuse(d.actions[0], nil)
						open = append(open, t)
					}
					if len(open) > 2 {
						open[0].lose()
						open = slices.Delete(open, 0, 1)
					}
				}
			}
		})
	}
	if len(verdicts) != 5 {
		t.Errorf("the verdicts reached are %v, want all but stale", verdicts)
	}
}

func TestAForkTakesInOnlyWhatItsRequestNeeds(t *testing.T) {
	const history = 2 * maxSegmentActions
	r := newArchiveRig(t)
	charge := func(i int) Request { return requestFor(fmt.Sprint(i), fmt.Sprint(i)) }
	check(r.start("fam", nil).Backfill(r.ctx, history, func(i int) (Request, *api.Response) {
		req := charge(i)
		req.Alias = ""
		return req, &api.Response{Status: 200}
	}))
	elsewhere := payment(0)
	elsewhere.Lane, elsewhere.Origin = "mail", "https://mail"
	for name, c := range map[string]struct {
		req   Request
		want  verdict
		taken int
	}{
		"the first again": {requestFor("0", ""), verdictAnswer, 1},
		"the last again":  {requestFor(fmt.Sprint(history-1), ""), verdictAnswer, 1},
		"on its lane":     {payment(0), verdictHold, firstFetch},
		"on another lane": {elsewhere, verdictSend, 0},
		"with a new key":  {charge(history), verdictSend, 0},
	} {
		e := r.start("fam", nil)
		d, _, err := e.step(r.ctx, r.newQuery(c.req), false)
		r.equal(name, must(d, err).verdict, c.want)
		r.equal(name+": actions taken in", len(e.view.unseen), c.taken)
	}
}

func TestAHoldOnAnotherLaneOutlastsItsView(t *testing.T) {
	r, mail := newArchiveRig(t), payment(1)
	mail.Lane, mail.Origin = "mail", "https://mail"
	source := r.start("fam", nil)
	r.pay(source, 1)
	r.write(source, mail, api.ActionDone)
	r.archive()

	fork := r.start("fam", nil)
	r.equal("a payment", r.refusal(fork, payment(2)), api.RefusedHeld)
	mail.Fingerprint = []byte("other")
	r.equal("a mail, once hostd has started again", r.refusal(r.Attach(&fork.session), mail), api.RefusedHeld)
	r.equal("holds shown", len(must(r.Holds(r.ctx, &fork.session))[fork.session.ID]), 2)
}
