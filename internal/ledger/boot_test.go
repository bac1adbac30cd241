package ledger

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAGuestFromADiskIsHeldUntilItRepeatsWhatCameBeforeItsCheckpoint(t *testing.T) {
	r := newRig(t)
	source := r.start("source", nil)
	paid := r.write(source, requestFor("a", ""), api.ActionDone)
	booted := must(WithoutMemory(must(source.Marks(r.ctx))))
	r.write(source, requestFor("later", ""), api.ActionDone)

	for family, missed := range map[string]int{"source": 2, "independent": 1} {
		e := r.start(family, booted)
		r.equal("missed in "+family, r.missed(&e.session), missed)
		d, _, err := e.step(r.ctx, r.newQuery(requestFor("new", "")), false)
		r.equal("a new write in "+family, must(d, err).verdict, verdictHold)
		again := r.write(e, requestFor("a", ""), api.ActionDone)
		r.equal("the repeated write in "+family, again.Action.ID, paid.Action.ID)
	}
}

func TestAGuestFromADiskStaysStagedAndJoinsItsProposals(t *testing.T) {
	r := newRig(t)
	source := r.startStaged("source", nil)
	r.write(source, proposing("a", nil), api.ActionDone)
	booted := must(WithoutMemory(must(source.Marks(r.ctx))))
	r.equal("staged", WasStaged(booted), true)

	fork := r.startStaged("fork", booted)
	proposals := func() int {
		return len(must(r.Proposals(r.ctx, project, ProposalFilter{Session: &fork.session}, "")).Items)
	}
	r.equal("proposals at the start", proposals(), 1)
	r.write(fork, proposing("a", nil), api.ActionDone)
	r.equal("proposals after the same write", proposals(), 1)
}

func TestAGuestFromADiskReplaysTheArchivedActionsOfAllItsAncestors(t *testing.T) {
	r := newArchiveRig(t)
	first := r.start("first", nil)
	ids := r.pay(first, 5)
	middle := r.start("middle", must(first.Marks(r.ctx)))
	own := r.write(middle, payment(5), api.ActionDone).Action.ID
	booted := must(WithoutMemory(must(middle.Marks(r.ctx))))
	r.archive()
	r.equal("actions left in etcd", r.keysUnder("actions/"), int64(0))

	fork := r.start("last", booted)
	r.remove(first)
	r.remove(middle)
	r.expireTwice()
	r.equal("a new write", r.refusal(fork, payment(9)), api.RefusedHeld)
	r.wantReplays(fork, ids)
	r.equal("its parent's write", r.write(fork, payment(5), api.ActionDone).Action.ID, own)
}
