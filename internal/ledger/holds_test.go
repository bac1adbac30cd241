package ledger

import (
	"fmt"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// holds asks as another host would, which has only etcd to go by.
func (r *rig) holds(s *catalog.Session) []api.Hold {
	return must(New(Config{Catalog: r.c, HostID: "other"}).Holds(r.ctx, s))[s.ID]
}

func TestAHoldIsKnownToEveryHostUntilItIsLifted(t *testing.T) {
	r := newRig(t)
	for how, lift := range map[string]func(e *Execution) *Execution{
		"a waiver": func(e *Execution) *Execution {
			must(r.Waive(r.ctx, &e.session, "me", api.WaiverCreate{All: true}))
			return e
		},
		"a replay": func(e *Execution) *Execution {
			r.outcome(e, requestFor("pay", ""))
			check(e.Flush(r.ctx))
			return e
		},
		"a rollback": func(e *Execution) *Execution {
			s := must(r.c.Sessions.Update(r.ctx, project, e.session.ID, func(s *catalog.Session) error { s.Epoch++; return nil }))
			check(r.Begin(r.ctx, s, nil))
			return r.Attach(s)
		},
	} {
		sibling, e := r.start(how, nil), r.start(how, nil)
		id := r.write(sibling, requestFor("pay", ""), api.ActionDone).Action.ID
		r.equal("before it writes", len(r.holds(&e.session)), 0)
		r.equal("its write", r.outcome(e, requestFor("reworded", "")), "unseen_actions")
		r.equal("held by", r.holds(&e.session)[0].ActionID, id)
		r.equal("its sibling", len(r.holds(&sibling.session)), 0)
		e = lift(e)
		r.write(sibling, requestFor("later", ""), api.ActionDone)
		r.equal("after "+how, len(r.holds(&e.session)), 0)
		r.outcome(e, requestFor("reworded", ""))
		r.equal("held anew", len(r.holds(&e.session)), 1)
		r.remove(e)
	}
	r.equal("records left", must(r.c.Etcd.Get(r.ctx, root+"holds/", clientv3.WithPrefix())).Count, int64(0))
}

func TestAHoldByATargetEndsWithThatTargetsAction(t *testing.T) {
	r := newRig(t)
	sibling, e := r.start("fam", nil), r.start("fam", nil)
	push := func(body, target string) Request {
		req := requestFor(body, "")
		req.AllowDivergence, req.Targets, req.HeldBy = true, []string{target}, []string{target}
		return req
	}
	id := r.write(sibling, push("a", "main"), api.ActionDone).Action.ID
	r.write(sibling, push("b", "topic"), api.ActionDone)
	r.equal("its write", r.outcome(e, push("c", "main")), "unseen_actions")
	r.equal("held by", r.holds(&e.session)[0].ActionID, id)
	must(r.Waive(r.ctx, &e.session, "me", api.WaiverCreate{ActionID: id}))
	r.equal("after its waiver", len(r.holds(&e.session)), 0)
}

func TestHeldWritesDoNotGrowEtcd(t *testing.T) {
	r := newRig(t)
	sibling, e := r.start("fam", nil), r.start("fam", nil)
	on := func(lane int, path string) Request {
		return Request{Method: "POST", Origin: fmt.Sprint("https://", lane), Lane: fmt.Sprint(lane), Path: path, Fingerprint: fmt.Append(nil, lane, path)}
	}
	for lane := range maxHolds + 2 {
		r.write(sibling, on(lane, "/"), api.ActionDone)
	}
	for i := range 3 * (maxHolds + 2) {
		r.equal("a write", r.outcome(e, on(i%(maxHolds+2), fmt.Sprint("/", i))), "unseen_actions")
	}
	r.equal("holds", len(r.holds(&e.session)), maxHolds)
	r.equal("writes to etcd", must(r.c.Etcd.Get(r.ctx, holdsKey(project, e.session.ID))).Kvs[0].Version, int64(maxHolds))
}

func TestHoldersArePagedAndIncludeThoseOfAncestors(t *testing.T) {
	r := newRig(t)
	source := r.start("source", nil)
	r.fill(source, pageSize+1)
	from := must(marks{{Family: "source", Head: pageSize + 1, Seen: seqSet{{2, 3}}}}.encode())
	unstarted := &catalog.Session{FamilyID: "new", Marks: from, Rewind: true}
	fork := r.start("fork", from)
	r.fill(r.start("fork", from), 2)
	for s, want := range map[*catalog.Session]int{&fork.session: pageSize + 2, unstarted: pageSize} {
		var all []api.Action
		for page := (api.Page[api.Action]{}); len(all) == 0 || page.NextCursor != ""; all = append(all, page.Items...) {
			page = must(r.Holders(r.ctx, s, page.NextCursor))
		}
		r.equal("holders", len(all), want)
		r.equal("the last one's mark", all[want-1].Mark, api.MarkMissed)
	}
}

func TestOnlyAnOperatorMayShortenAnActionsID(t *testing.T) {
	r := newRig(t)
	sibling, e := r.start("fam", nil), r.start("fam", nil)
	id := r.write(sibling, requestFor("a", ""), api.ActionDone).Action.ID
	r.write(sibling, requestFor("b", ""), api.ActionDone)
	short := api.WaiverCreate{ActionID: id[:len(id)-1]}
	r.equal("found", must(r.Get(r.ctx, project, short.ActionID)).ID, id)
	r.equal("ambiguous", api.HasCode(second(r.Get(r.ctx, project, id[:5])), api.CodeInvalid), true)
	// The candidates would tell a guest of other families' actions.
	r.equal("a guest's", api.HasCode(second(e.Waive(r.ctx, api.WaiverCreate{ActionID: id[:5]}, nil)), api.CodeNotFound), true)
	r.equal("waived", must(r.Waive(r.ctx, &e.session, "me", short))[0].ID, id)
}
