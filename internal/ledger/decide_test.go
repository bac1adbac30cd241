package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// past is one earlier action, as the execution that is deciding stands to it.
type past struct {
	record
	seen, told, waived, open bool
	// queued means that its provisional answer is on its way.
	queued bool
	// byKey and byAlias make it what the request's key or alias points at.
	byKey, byAlias bool
}

type trait func(*past)

func action(traits ...trait) past {
	p := past{record: record{
		summary:     summary{State: api.ActionDone, FamilyID: "fam", Method: "POST", Origin: "https://pay", Path: "/charges", Lane: "pay"},
		Fingerprint: "other", Answered: true,
	}}
	for _, apply := range traits {
		apply(&p)
	}
	return p
}

func same(p *past)      { p.Fingerprint = "same" }
func seen(p *past)      { p.seen = true }
func told(p *past)      { p.told = true }
func waived(p *past)    { p.waived = true }
func open(p *past)      { p.open = true }
func promoted(p *past)  { p.Proposal = &slot{Session: "ses", Seq: 7} }
func queued(p *past)    { p.queued = true }
func sending(p *past)   { p.State, p.Answered = api.ActionSending, false }
func doubted(p *past)   { p.State, p.Answered = api.ActionInDoubt, false }
func void(p *past)      { p.State, p.Answered = api.ActionVoid, false }
func failed(p *past)    { p.Failed = true }
func resolved(p *past)  { p.Resolution = &resolution{Happened: true} }
func released(p *past)  { p.Release = &keyRelease{} }
func otherPath(p *past) { p.Path = "/refunds" }
func otherLane(p *past) { p.Lane, p.Origin = "mail", "https://mail" }
func aliased(p *past)   { p.byAlias = true }
func sameKey(p *past)   { p.ScopeSum, p.KeySum, p.byKey = "scope", "key", true }
func otherKey(p *past)  { p.ScopeSum, p.KeySum = "scope", "other" }
func recent(p *past)    { p.FinishedAt = time.Now() }

func TestDecision(t *testing.T) {
	keyed := func(q *query) { q.scopeSum, q.keySum = "scope", "key" }
	windowed := func(q *query) { keyed(q); q.KeyWindow = time.Hour }
	lenient := func(q *query) { q.AllowDivergence = true }
	stale := func(q *query) { q.facts.stale = true }

	for name, c := range map[string]struct {
		history []past
		request func(*query)
		want    string
	}{
		"nothing before":                      {nil, nil, "send"},
		"stale, even with an answer to give":  {[]past{action(same)}, stale, "stale"},
		"key, seen":                           {[]past{action(same, sameKey, seen)}, keyed, "answer 1"},
		"key, before an open twin":            {[]past{action(same, sameKey, sending, open)}, keyed, "answer 1"},
		"key, other words":                    {[]past{action(sameKey, seen)}, keyed, "conflict 1"},
		"key, waived":                         {[]past{action(sameKey, waived)}, keyed, "conflict 1"},
		"key, failed":                         {[]past{action(sameKey, failed)}, keyed, "send"},
		"key, void":                           {[]past{action(same, sameKey, void)}, keyed, "send"},
		"key, released":                       {[]past{action(same, sameKey, seen, released)}, keyed, "send"},
		"key, released but missed":            {[]past{action(sameKey, released)}, keyed, "hold 1"},
		"key, within its window":              {[]past{action(sameKey, seen, recent)}, windowed, "conflict 1"},
		"key, past its window":                {[]past{action(sameKey, seen)}, windowed, "send"},
		"key, in doubt past its window":       {[]past{action(sameKey, doubted)}, windowed, "conflict 1"},
		"key outranks alias":                  {[]past{action(aliased, seen), action(same, sameKey, seen)}, keyed, "answer 2"},
		"alias, seen":                         {[]past{action(same, aliased, seen)}, nil, "answer 1"},
		"alias, other words":                  {[]past{action(aliased, seen)}, nil, "conflict 1"},
		"alias, failed":                       {[]past{action(aliased, seen, failed)}, nil, "send"},
		"twin open":                           {[]past{action(same), action(same, sending, open)}, nil, "wait"},
		"another request open":                {[]past{action(sending, open)}, nil, "send"},
		"promoted, provisional answer open":   {[]past{action(promoted, queued)}, nil, "send"},
		"promoted, provisional answer lost":   {[]past{action(promoted)}, nil, "hold 1"},
		"promoted into doubt meanwhile":       {[]past{action(promoted, queued, doubted)}, nil, "hold 1"},
		"a doubt open":                        {[]past{action(doubted, open)}, nil, "wait"},
		"a doubt open on another lane":        {[]past{action(doubted, open, otherLane)}, nil, "send"},
		"a doubt open under another key":      {[]past{action(doubted, open, otherKey)}, keyed, "send"},
		"deliberate repeat":                   {[]past{action(same, seen)}, nil, "send"},
		"missed, oldest first":                {[]past{action(same, seen), action(), action(same), action(same)}, nil, "answer 3"},
		"missed and failed":                   {[]past{action(same, failed)}, nil, "answer 1"},
		"missed and waived":                   {[]past{action(same, waived)}, nil, "answer 1"},
		"missed, with divergence allowed":     {[]past{action(same)}, lenient, "answer 1"},
		"told, same request":                  {[]past{action(same, doubted, told)}, nil, "answer 1"},
		"void":                                {[]past{action(same, void)}, nil, "send"},
		"held by each that binds":             {[]past{action(), action(sending), action(failed), action(doubted, otherPath)}, nil, "hold 1 2 4"},
		"held, but divergence allowed":        {[]past{action()}, lenient, "send"},
		"held, but waived":                    {[]past{action(doubted, waived)}, nil, "send"},
		"another lane":                        {[]past{action(otherLane)}, nil, "send"},
		"another key in the same scope":       {[]past{action(otherKey)}, keyed, "send"},
		"a key, and a request with none":      {[]past{action(otherKey)}, nil, "hold 1"},
		"no key, and a request with one":      {[]past{action()}, keyed, "hold 1"},
		"told, same path":                     {[]past{action(doubted, told)}, nil, "hold 1"},
		"told, another path":                  {[]past{action(doubted, told, otherPath)}, nil, "send"},
		"told, then resolved by an operator":  {[]past{action(told, resolved)}, nil, "send"},
		"told, then ended by its late result": {[]past{action(told)}, nil, "hold 1"},
		"resolved, but never told":            {[]past{action(resolved)}, nil, "hold 1"},
	} {
		t.Run(name, func(t *testing.T) {
			q := &query{Request: Request{Method: "POST", Origin: "https://pay", Path: "/charges", Lane: "pay"}, fingerprint: "same"}
			q.facts.now = time.Now()
			if c.request != nil {
				c.request(q)
			}
			v := viewOf(q, c.history)
			d := decide(q, q.facts, v)
			got := [...]string{"", "stale", "conflict", "wait", "answer", "hold", "send"}[d.verdict]
			for _, r := range d.actions {
				got += fmt.Sprint(" ", r.Seq)
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func viewOf(q *query, history []past) *view {
	f := &familyMarks{Family: "fam"}
	v := newView(marks{f})
	for i, p := range history {
		r := &p.record
		r.Seq = uint64(i + 1)
		for set, has := range map[*seqSet]bool{&f.Seen: p.seen, &f.Told: p.told, &f.Waived: p.waived} {
			if has {
				set.add(r.Seq)
			}
		}
		v.learn(r)
		if p.open {
			v.open[r.ref()], v.twins[r.Fingerprint] = []*ticket{{}}, []*ticket{{}}
		}
		if p.queued {
			v.open[ref{r.Proposal.Session, r.Proposal.Seq}] = []*ticket{{}}
		}
		if p.byKey {
			q.facts.byKey = r
		}
		if p.byAlias {
			q.facts.byAlias = r
		}
	}
	return v
}
