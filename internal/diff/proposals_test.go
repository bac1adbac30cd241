package diff

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// proposalsFrom takes each as its original ID, path, fingerprint and state.
func proposalsFrom(lines ...string) (all []api.Proposal) {
	for _, line := range lines {
		words := strings.Fields(line)
		all = append(all, api.Proposal{OriginalID: words[0], Path: words[1], Fingerprint: words[2], State: api.ProposalState(words[3])})
	}
	return all
}

func TestProposalsArePairedByTheSurestLikeness(t *testing.T) {
	a := proposalsFrom("1 /copy c pending", "2 /mail x pending", "3 /mail y pending", "4 /twice t pending", "5 /twice t pending")
	b := proposalsFrom("6 /copy c pending", "1 /copy c rejected", "7 /mail y pending", "8 /mail z sent", "9 /twice t pending")
	var got []string
	for _, d := range Proposals(a, b) {
		none := &api.Proposal{OriginalID: "-"}
		got = append(got, strings.Join(append([]string{string(d.Change), cmp.Or(d.A, none).OriginalID, cmp.Or(d.B, none).OriginalID}, d.Fields...), " "))
	}
	if want := []string{"changed 1 1 state", "changed 2 8 content state", "removed 5 -", "added - 6"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOutboxHasEveryPageAndNothingWithdrawn(t *testing.T) {
	pages := map[string]api.Page[api.Proposal]{
		"":     {Items: proposalsFrom("1 / a withdrawn"), NextCursor: "next"},
		"next": {Items: proposalsFrom("2 / b pending")},
	}
	all, whole, err := Outbox(func(cursor string) (api.Page[api.Proposal], error) { return pages[cursor], nil })
	if err != nil || !whole || len(all) != 1 || all[0].OriginalID != "2" {
		t.Errorf("got %+v, %t, %v", all, whole, err)
	}
}

func TestAnEndlessOutboxIsGivenUp(t *testing.T) {
	page := api.Page[api.Proposal]{Items: make([]api.Proposal, 1000), NextCursor: "more"}
	if _, whole, err := Outbox(func(string) (api.Page[api.Proposal], error) { return page, nil }); whole || err != nil {
		t.Errorf("got %t, %v", whole, err)
	}
}
