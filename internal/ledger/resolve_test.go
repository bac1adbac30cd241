package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// outcome makes a write that upstream would accept, and says what the guest got.
func (r *rig) outcome(e *Execution, req Request) string {
	answer, err := e.Do(r.ctx, req, ending(api.ActionDone))
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return string(refusal.Code)
	}
	check(err)
	answer.Seen()
	switch {
	case answer.Refusal != nil:
		return string(answer.Refusal.Code)
	case answer.Replayed:
		return "replayed " + string(answer.Response.Body)
	}
	return "sent"
}

func (r *rig) refused(err error, words string) {
	r.t.Helper()
	if !api.HasCode(err, api.CodeWrongState) || !strings.Contains(err.Error(), words) {
		r.t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func happened(body string, correct bool) api.ActionResolve {
	return api.ActionResolve{Happened: true, Response: &api.Response{Status: 200, Body: []byte(body)}, Correct: correct}
}

func TestAnActionWronglySaidToHaveHappenedIsSentAfterAll(t *testing.T) {
	r := newRig(t)
	for _, key := range []string{"", "invoice"} {
		sender, sibling := r.start("fam"+key, nil), r.start("fam"+key, nil)
		id := r.write(sender, requestFor("pay", key), api.ActionInDoubt).Action.ID
		must(r.Resolve(r.ctx, project, id, "first", happened("wrong", false)))
		r.equal("a sibling, which now has it in view", r.outcome(sibling, requestFor("other", "")), "unseen_actions")

		r.refused(second(r.Resolve(r.ctx, project, id, "second", api.ActionResolve{})), "--correct")
		for range 2 {
			action := must(r.Resolve(r.ctx, project, id, "second", api.ActionResolve{Correct: true}))
			r.equal("the history", fmt.Sprintln(action.State, len(action.EarlierResolutions), action.EarlierResolutions[0].By, action.Resolution.By), "void 1 first second\n")
		}
		r.equal("the sibling's request", r.outcome(sibling, requestFor("pay", key)), "sent")
		r.equal("the sender's retry", r.outcome(sender, requestFor("pay", key)), "replayed ")
	}
}

func TestAWrongResponseIsReplaced(t *testing.T) {
	r := newRig(t)
	e := r.start("fam", nil)
	id := r.write(e, requestFor("pay", ""), api.ActionInDoubt).Action.ID
	for range 2 {
		must(r.Resolve(r.ctx, project, id, "me", happened("wrong", false)))
	}
	r.refused(second(r.Resolve(r.ctx, project, id, "me", happened("right", false))), "--correct")
	must(r.Resolve(r.ctx, project, id, "me", happened("right", true)))
	r.equal("the retry", r.outcome(e, requestFor("pay", "")), "replayed right")
}

func TestAnActionWronglySaidNotToHaveHappenedIsNotRepeated(t *testing.T) {
	r := newRig(t)
	for _, key := range []string{"", "invoice"} {
		e := r.start("fam"+key, nil)
		id := r.write(e, requestFor("pay", key), api.ActionInDoubt).Action.ID
		must(r.Resolve(r.ctx, project, id, "first", api.ActionResolve{}))
		sibling := r.start("fam"+key, nil)
		r.equal("a write that marks the void action as seen", r.outcome(sibling, requestFor("other", "")), "sent")
		checkpoint := must(sibling.Marks(r.ctx))

		r.refused(second(r.Resolve(r.ctx, project, id, "second", happened("paid", false))), "--correct")
		action := must(r.Resolve(r.ctx, project, id, "second", happened("paid", true)))
		r.equal("a repeated correction", must(r.Resolve(r.ctx, project, id, "second", happened("paid", true))).ID, action.ID)
		r.equal("the links", action.Corrects+must(r.Get(r.ctx, project, id)).CorrectedBy, id+action.ID)
		r.equal("the history", action.EarlierResolutions[0].By+" "+action.Resolution.By, "first second")

		r.equal("a reworded request", r.outcome(sibling, requestFor("reworded", "")), "unseen_actions")
		for who, guest := range map[string]*Execution{"the sender": e, "the sibling": sibling, "a restored guest": r.start("fam"+key, checkpoint)} {
			r.equal(who, r.outcome(guest, requestFor("pay", key)), "replayed paid")
		}
	}
	r.equal("the key, in another family", r.outcome(r.start("stranger", nil), requestFor("pay", "invoice")), "replayed paid")
}

func TestACorrectionIsRefusedWhereTheLedgerKnowsBetter(t *testing.T) {
	r := newRig(t)
	for key, retriedBy := range map[string]string{"": "fam", "invoice": "stranger"} {
		id := r.write(r.start("fam"+key, nil), requestFor("pay", key), api.ActionInDoubt).Action.ID
		must(r.Resolve(r.ctx, project, id, "me", api.ActionResolve{}))
		retry := r.write(r.start(retriedBy, nil), requestFor("pay", key), api.ActionDone).Action.ID
		r.refused(second(r.Resolve(r.ctx, project, id, "me", happened("paid", true))), "made again as "+retry)
		r.refused(second(r.Resolve(r.ctx, project, retry, "me", api.ActionResolve{Correct: true})), "its own result is on record")
	}

	e, command := r.start("late", nil), requestFor("run", "")
	command.ByGuest = true
	id := r.write(e, command, api.ActionInDoubt).Action.ID
	must(r.Resolve(r.ctx, project, id, "me", happened("guessed", false)))
	must(e.Report(r.ctx, id, Outcome{State: api.ActionDone, Response: &api.Response{Status: 200}}))
	r.refused(second(r.Resolve(r.ctx, project, id, "me", api.ActionResolve{Correct: true})), "its own result is on record")
}
