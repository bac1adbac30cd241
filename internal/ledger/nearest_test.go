package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

// withFields returns a write whose body has fields such as "to=ann amount=1".
func withFields(pairs string) Request {
	parts := fields.Set{}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		parts.Add(name, fields.Of(value))
	}
	req := saying(pairs)
	req.Content.Fields = fields.Set{api.PartBody: fields.Group("", parts)}
	return req
}

func (r *rig) heldFor(e *Execution, req Request) *api.Refusal {
	r.t.Helper()
	refusal, ok := errors.AsType[*api.Refusal](second(e.Do(r.ctx, req, ending(api.ActionDone))))
	r.equal("held", ok && refusal.Code == api.RefusedHeld, true)
	return refusal
}

func TestAHoldNamesTheNearestActionEvenInTheArchive(t *testing.T) {
	r := newArchiveRig(t)
	sibling, elsewhere := r.start("fam", nil), withFields("to=bob amount=2 at=now")
	elsewhere.Path, elsewhere.Fingerprint = "/other", []byte("elsewhere")
	r.write(sibling, elsewhere, api.ActionDone)
	r.write(sibling, payment(0), api.ActionDone)
	r.write(sibling, withFields("to=ann amount=1 at=then"), api.ActionDone)
	id := r.write(sibling, withFields("to=bob amount=2 at=then note=first"), api.ActionDone).Action.ID
	r.write(sibling, withFields("to=cat amount=3 at=then"), api.ActionDone)
	for range 2 {
		e := r.start("fam", nil)
		refusal := r.heldFor(e, withFields("to=bob amount=2 at=now"))
		want := fmt.Sprint(&api.Difference{ActionID: id, Fields: []string{"body.at", "body.note"}})
		r.equal("for the guest", fmt.Sprint(refusal.Nearest), want)
		r.equal(refusal.Message, strings.HasSuffix(refusal.Message, id+", and differs from that in body.at and body.note."), true)
		shown := r.firstHold(e)
		r.equal("for an operator", fmt.Sprint(shown.Nearest), want)
		r.equal(shown.Detail, strings.HasSuffix(shown.Detail, id+" in body.at and body.note"), true)
		r.archive()
	}
}

func TestAHoldSaysWhatItCanWithoutARecordedRequest(t *testing.T) {
	r := newArchiveRig(t)
	id := r.write(r.start("fam", nil), payment(0), api.ActionDone).Action.ID
	e, elsewhere := r.start("fam", nil), withFields("a=1")
	elsewhere.Method, elsewhere.Path = "PUT", "/other"
	r.equal("none was kept", fmt.Sprint(r.heldFor(e, withFields("a=1")).Nearest), fmt.Sprint(&api.Difference{ActionID: id}))
	r.equal("to another place", r.heldFor(e, elsewhere).Nearest.Summary(), "its method and its path")

	id = r.write(r.start("damaged", nil), withFields("a=1"), api.ActionDone).Action.ID
	e = r.start("damaged", nil)
	r.equal("while it can be read", r.heldFor(e, withFields("a=2")).Nearest.Summary(), "body.a")
	r.archive()
	for _, pack := range must(filepath.Glob(r.dir + "/packs/*")) {
		check(os.Remove(pack))
	}
	r.equal("once it cannot", fmt.Sprint(r.heldFor(e, withFields("a=2")).Nearest), fmt.Sprint(&api.Difference{ActionID: id}))
}

func TestAHoldNamesFewFieldsAndComparesFewActions(t *testing.T) {
	r := newRig(t)
	all := func(value int) (pairs string) {
		for i := range maxNamedFields + 5 {
			pairs += fmt.Sprintf("f%d=%d ", i, value)
		}
		return pairs
	}
	sibling := r.start("fam", nil)
	for i := range maxListed {
		r.write(sibling, withFields(all(i)), api.ActionDone)
	}
	r.write(sibling, withFields(all(-1)+"note=1"), api.ActionDone)
	refusal := r.heldFor(r.start("fam", nil), withFields(all(-1)))
	r.equal("of equals, the oldest", refusal.Nearest.ActionID, refusal.Actions[0].ID)
	r.equal("named", len(refusal.Nearest.Fields), maxNamedFields)
	r.equal(refusal.Message, strings.HasSuffix(refusal.Message, " and 5 more fields."), true)
}

func TestAHoldIsExplainedAnewOnlyOnceItsNearestActionHasPassed(t *testing.T) {
	r := newRig(t)
	sibling, e := r.start("fam", nil), r.start("fam", nil)
	toAnn := r.write(sibling, withFields("to=ann at=1"), api.ActionDone).Action.ID
	toBob := r.write(sibling, withFields("to=bob at=1"), api.ActionDone).Action.ID
	r.equal("the first write's", r.heldFor(e, withFields("to=bob at=2")).Nearest.ActionID, toBob)
	r.equal("the second write's", r.heldFor(e, withFields("to=ann at=2")).Nearest.ActionID, toAnn)
	r.equal("writes to etcd", must(r.c.Etcd.Get(r.ctx, holdsKey(project, e.session.ID))).Kvs[0].Version, int64(1))
	r.equal("shown", r.firstHold(e).Nearest.ActionID, toBob)

	must(r.Waive(r.ctx, &e.session, "me", api.WaiverCreate{ActionID: toBob}))
	r.equal("shown after its waiver", r.firstHold(e).Nearest, (*api.Difference)(nil))
	_ = r.heldFor(e, withFields("to=bob at=2"))
	r.equal("shown after another try", r.firstHold(e).Nearest.Summary(), "body.at and body.to")
}

func (r *rig) firstHold(e *Execution) api.Hold {
	return must(r.Holds(r.ctx, &e.session))[e.session.ID][0]
}
