package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// archiveRig has a store, and an archiver for which everything is due, three at a time.
type archiveRig struct {
	*rig
	dir      string
	archiver *Archiver
	hosts    []api.Host
}

func newArchiveRig(t *testing.T) *archiveRig {
	r := &archiveRig{rig: newRig(t), dir: t.TempDir()}
	r.cfg.Store = must(store.Open(r.dir))
	r.archiver = r.NewArchiver("dev", func(context.Context) ([]api.Host, error) { return r.hosts, nil })
	r.archiver.Age, r.archiver.Linger, r.archiver.Least, r.archiver.Most = 0, 0, 1, 3
	return r
}

// archive also forgets what is cached, so that what follows reads the store.
func (r *archiveRig) archive() {
	check(r.archiver.ArchiveAll(r.ctx))
	r.forgetCaches()
}

func (r *archiveRig) forgetCaches() {
	r.tables.Purge()
	check(r.cfg.Store.Close())
}

// receipt is too large for etcd every fourth time.
func receipt(i int) string { return strings.Repeat(fmt.Sprint("receipt ", i), 1+i%4/3*maxInlineBytes) }

func payment(i int) Request { return requestFor(fmt.Sprint("pay ", i), "") }

// pay makes the payments from 0, and returns their IDs.
func (r *archiveRig) pay(e *Execution, count int) (ids []string) {
	for i := range count {
		answer := must(e.Do(r.ctx, payment(i), func(context.Context) (Wire, error) {
			return func(context.Context, Dispatch) Outcome {
				return Outcome{State: api.ActionDone, Response: &api.Response{Status: 200, Body: []byte(receipt(i))}}
			}, nil
		}))
		answer.Seen()
		ids = append(ids, answer.Action.ID)
	}
	return ids
}

func (r *archiveRig) wantReplays(e *Execution, ids []string) {
	r.t.Helper()
	for i, id := range ids {
		answer := r.write(e, payment(i), api.ActionDone)
		r.equal("the action replayed", answer.Action.ID, id)
		r.equal("its answer is right", string(answer.Response.Body) == receipt(i), true)
	}
}

func (r *archiveRig) refusal(e *Execution, req Request) api.RefusalCode {
	return refusalCode(second(e.Do(r.ctx, req, ending(api.ActionDone))))
}

func (r *archiveRig) listed(f Filter) (ids []string) {
	for page := (api.Page[api.Action]{}); ; {
		page = must(r.List(r.ctx, project, f, page.NextCursor))
		for _, a := range page.Items {
			ids = append(ids, a.ID)
		}
		if page.NextCursor == "" {
			return ids
		}
	}
}

func TestAForkOfAnOldCheckpointReplaysFromTheArchive(t *testing.T) {
	r := newArchiveRig(t)
	source := r.start("fam", nil)
	old := must(source.Marks(r.ctx))
	ids := r.pay(source, 8)
	unaware := must(r.start("fam", old).Marks(r.ctx))
	r.archive()
	r.equal("keys left in etcd", r.keysUnder("actions/")+r.keysUnder("bodies/")+r.keysUnder("ids/"), int64(0))

	for family, from := range map[string]catalog.Marks{"fam": old, "independent": unaware} {
		fork := r.start(family, from)
		r.wantReplays(fork, ids)
		r.equal("a deliberate repeat is replayed", r.write(fork, payment(0), api.ActionDone).Replayed, false)
	}
}

func TestArchivedActionsHoldUntilTheyAreWaived(t *testing.T) {
	r := newArchiveRig(t)
	source := r.start("fam", nil)
	old := must(source.Marks(r.ctx))
	ids := r.pay(source, 5)
	r.archive()

	fork := r.start("fam", old)
	r.equal("a new write", r.refusal(fork, payment(9)), api.RefusedHeld)
	r.equal("the hold shown", must(r.Holds(r.ctx, &fork.session))[fork.session.ID][0].ActionID, ids[0])
	r.equal("holders", len(must(r.Holders(r.ctx, &fork.session, "")).Items), 5)
	r.equal("drift", must(r.Since(r.ctx, &catalog.Checkpoint{Marks: old})), 5)
	must(r.Waive(r.ctx, &fork.session, "me", api.WaiverCreate{ActionID: ids[1]}))
	r.equal("waived with the rest", len(must(r.Waive(r.ctx, &fork.session, "me", api.WaiverCreate{All: true}))), 4)
	r.equal("waivers shown", len(must(r.Get(r.ctx, project, ids[1])).Waivers), 1)
	r.equal("a new write then", r.refusal(fork, payment(9)), api.RefusalCode(""))
}

func TestKeysAndAliasesOfArchivedActionsStillBind(t *testing.T) {
	r := newArchiveRig(t)
	e, keyed, aliased := r.start("fam", nil), requestFor("a", "key"), requestFor("b", "")
	keyed.Alias, aliased.Alias = "", "alias"
	id := r.write(e, keyed, api.ActionDone).Action.ID
	r.write(e, aliased, api.ActionDone)
	r.archive()
	r.equal("loose pointers", r.keysUnder("keys/")+r.keysUnder("aliases/"), int64(0))

	stranger := r.start("stranger", nil)
	r.equal("by key", r.write(stranger, keyed, api.ActionDone).Replayed, true)
	r.equal("by alias", r.write(e, aliased, api.ActionDone).Replayed, true)
	r.equal("by an ancestor's alias", r.write(r.start("fork", must(e.Marks(r.ctx))), aliased, api.ActionDone).Replayed, true)
	r.equal("other content", r.refusal(stranger, requestFor("c", "key")), api.RefusedKeyConflict)

	must(r.Release(r.ctx, project, id, "me"))
	heir := r.write(stranger, keyed, api.ActionDone)
	r.equal("replayed after its release", heir.Replayed, false)
	r.archive()
	r.equal("the key's holder", r.write(e, keyed, api.ActionDone).Action.ID, heir.Action.ID)
}

func TestDoubtsStayInEtcdAndArchivedResolutionsCanBeCorrected(t *testing.T) {
	r := newArchiveRig(t)
	e := r.start("fam", nil)
	resolve := func(id string, req api.ActionResolve) api.Action {
		return must(r.Resolve(r.ctx, project, id, "me", req))
	}
	doubt := func(name string) string { return r.write(e, requestFor(name, name), api.ActionInDoubt).Action.ID }
	denied, open, granted := doubt("denied"), doubt("open"), doubt("granted")
	resolve(denied, api.ActionResolve{})
	resolve(granted, api.ActionResolve{Happened: true, Response: &api.Response{Status: 201}})
	r.archive()
	r.equal("actions in etcd", r.keysUnder("actions/"), int64(1))
	r.equal("in doubt", fmt.Sprint(r.listed(Filter{State: api.ActionInDoubt})), fmt.Sprint([]string{open}))

	resolve(open, api.ActionResolve{Happened: true, Response: &api.Response{Status: 202}})
	resolve(granted, api.ActionResolve{Happened: true, Correct: true, Response: &api.Response{Status: 203}})
	reinstated := resolve(denied, api.ActionResolve{Happened: true, Correct: true, Response: &api.Response{Status: 204}})
	r.archive()
	r.equal("corrected by", must(r.Get(r.ctx, project, denied)).CorrectedBy, reinstated.ID)
	for name, status := range map[string]int{"open": 202, "granted": 203, "denied": 204} {
		r.equal(name, r.write(e, requestFor(name, name), api.ActionDone).Response.Status, status)
	}
	r.equal("listed", len(r.listed(Filter{})), 4)
}

func TestListsMergeTheArchiveWithEtcd(t *testing.T) {
	r := newArchiveRig(t)
	r.archiver.Most = 70
	families := []*Execution{r.start("a", nil), r.start("b", nil)}
	var ids []string
	for i := range pageSize + 30 {
		ids = append(ids, r.write(families[i%2], payment(i), api.ActionDone).Action.ID)
	}
	r.archiver.Least = 70
	r.archive()
	r.equal("actions in etcd", r.keysUnder("actions/"), int64(len(ids)-140))

	r.equal("all, in order", slices.Equal(r.listed(Filter{}), ids), true)
	r.equal("one family", len(r.listed(Filter{FamilyID: "a"})), len(ids)/2)
	for _, id := range []string{ids[0], ids[77], ids[139], ids[140]} {
		r.equal("by ID", must(r.Get(r.ctx, project, id)).ID, id)
		r.equal("by its beginning", must(r.Get(r.ctx, project, id[:20])).ID, id)
		r.equal("in another project", api.HasCode(second(r.Get(r.ctx, "other", id)), api.CodeNotFound), true)
	}
	r.equal("ambiguous", api.HasCode(second(r.Get(r.ctx, project, ids[0][:6])), api.CodeInvalid), true)
}

func TestAnUnreadableSegmentRefusesTheWrite(t *testing.T) {
	for name, spoil := range map[string]func(*archiveRig){
		"its pack is gone": func(r *archiveRig) {
			for _, pack := range must(filepath.Glob(r.dir + "/packs/*")) {
				check(os.Remove(pack))
			}
		},
		"its record is gone": func(r *archiveRig) { must(r.c.Etcd.Delete(r.ctx, segmentKey(ref{"fam", 1}))) },
	} {
		t.Run(name, func(t *testing.T) {
			r, keyed := newArchiveRig(t), requestFor("a", "key")
			id := r.write(r.start("fam", nil), keyed, api.ActionDone).Action.ID
			r.archive()
			spoil(r)
			for _, family := range []string{"fam", "stranger"} {
				refusal, ok := errors.AsType[*api.Refusal](second(r.start(family, nil).Do(r.ctx, keyed, ending(api.ActionDone))))
				r.equal("refused", ok, true)
				r.equal("why", refusal.Message, archiveUnread().Message)
			}
			r.equal("shown as damage", api.HasCode(second(r.Get(r.ctx, project, id)), api.CodeDamaged), true)
		})
	}
}

func TestRetentionRemovesAnArchivedFamily(t *testing.T) {
	r := newArchiveRig(t)
	gone, kept := r.start("gone", nil), r.start("kept", nil)
	for i := range 5 {
		r.write(gone, requestFor("a", fmt.Sprint(i)), api.ActionDone)
	}
	passed := requestFor("b", "passed")
	must(r.Release(r.ctx, project, r.write(gone, passed, api.ActionDone).Action.ID, "me"))
	r.archive()
	r.write(kept, passed, api.ActionDone)
	r.archive()
	r.remove(gone)
	r.expireTwice()
	r.equal("actions left", len(r.listed(Filter{})), 1)
	passed.Alias = ""
	r.equal("a key that passed on still binds", r.write(kept, passed, api.ActionDone).Replayed, true)

	r.remove(kept)
	check(r.expire(r.ctx))
	check(r.withFullEtcd().expire(r.ctx))
	r.equal("keys left besides the quarantine", r.keysUnder("")-1, int64(0))
}

func TestArchivingMovesUsageFromEtcdToTheStore(t *testing.T) {
	r := newArchiveRig(t)
	r.cfg.Quota = Usage{Etcd: 8 << 10, Store: 64 << 10}
	e, sent := r.start("fam", nil), 0
	writeUntilRefused := func() (count int, _ error) {
		for ; ; count++ {
			answer, err := e.Do(r.ctx, payment(sent), ending(api.ActionDone))
			if err != nil {
				return count, err
			}
			answer.Seen()
			sent++
		}
	}
	count, err := writeUntilRefused()
	for rounds := 0; strings.Contains(err.Error(), "--max-ledger-mib"); rounds++ {
		r.equal("there was room", count > 0 && rounds < 20, true)
		r.archive()
		count, err = writeUntilRefused()
	}
	r.equal("the store's quota ends it", strings.Contains(err.Error(), "--max-ledger-store-mib"), true)
}
