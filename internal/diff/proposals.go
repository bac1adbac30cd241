package diff

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// Outbox returns a side's proposals, without those that a rollback has withdrawn.
// whole is false if they are past a limit.
func Outbox(page func(cursor string) (api.Page[api.Proposal], error)) (all []api.Proposal, whole bool, _ error) {
	for cursor, size := "", 0; ; {
		found, err := page(cursor)
		if err != nil {
			return nil, false, err
		}
		for _, p := range found.Items {
			if p.State != api.ProposalWithdrawn {
				all, size = append(all, p), size+len(p.Path)+len(p.Operation)
			}
		}
		if len(all) > api.MaxDiffProposals || size > api.MaxDiffBytes {
			return nil, false, nil
		}
		if found.NextCursor == "" {
			return all, true, nil
		}
		cursor = found.NextCursor
	}
}

// likenesses are the ways to be the same write, the surest first: a copy, a match, and one to the same place.
var likenesses = []func(*api.Proposal) [4]string{
	func(p *api.Proposal) [4]string { return [4]string{p.OriginalID} },
	func(p *api.Proposal) [4]string { return [4]string{p.Fingerprint} },
	func(p *api.Proposal) [4]string { return [4]string{p.Method, p.Origin, p.Path, p.Operation} },
}

// Proposals returns those that differ between two outboxes.
func Proposals(a, b []api.Proposal) []api.ProposalDiff {
	partners, taken := pairProposals(a, b)
	diffs := []api.ProposalDiff{}
	for i, partner := range partners {
		if partner == nil {
			diffs = append(diffs, api.ProposalDiff{Change: api.DiffRemoved, A: &a[i]})
			continue
		}
		var fields []string
		if a[i].Fingerprint != partner.Fingerprint {
			fields = append(fields, "content")
		}
		if a[i].State != partner.State {
			fields = append(fields, "state")
		}
		if len(fields) > 0 {
			diffs = append(diffs, api.ProposalDiff{Change: api.DiffChanged, Fields: fields, A: &a[i], B: partner})
		}
	}
	for j := range b {
		if !taken[j] {
			diffs = append(diffs, api.ProposalDiff{Change: api.DiffAdded, B: &b[j]})
		}
	}
	return diffs
}

// pairProposals returns the partner in b, or nil, of each of a, and which of b have one. Equals pair up in order.
func pairProposals(a, b []api.Proposal) (partners []*api.Proposal, taken []bool) {
	partners, taken = make([]*api.Proposal, len(a)), make([]bool, len(b))
	for _, likeness := range likenesses {
		free := map[[4]string][]int{}
		for j := range b {
			if key := likeness(&b[j]); !taken[j] {
				free[key] = append(free[key], j)
			}
		}
		for i := range a {
			key := likeness(&a[i])
			if queue := free[key]; partners[i] == nil && len(queue) > 0 {
				partners[i], taken[queue[0]], free[key] = &b[queue[0]], true, queue[1:]
			}
		}
	}
	return partners, taken
}
