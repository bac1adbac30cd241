package ledger

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// promotionTerms is what the caller of a promotion has agreed to send.
type promotionTerms struct {
	force bool
	// only is nil if any proposal may be sent.
	only map[string]bool
}

func termsOf(req api.PromotionCreate) promotionTerms {
	t := promotionTerms{force: req.Force}
	if req.Only != nil {
		t.only = map[string]bool{}
	}
	for _, id := range req.Only {
		t.only[id] = true
	}
	return t
}

func (t promotionTerms) check(p *proposal) error {
	switch state := p.state(); {
	case state == api.ProposalPending && t.only != nil && !t.only[p.ID]:
		return api.Errorf(api.CodeWrongState, "%s is not among the writes that were approved, so it was not sent: look at the session's writes again, and suspend it first if it keeps adding to them", p.label())
	case t.force:
	case state == api.ProposalExpired && p.Staged:
		return api.Errorf(api.CodeWrongState, "%s has expired, and later writes may depend on it: reject it, or use --force to pass over it", p.label())
	case state == api.ProposalPending && len(p.Flagged) > 0 && !p.underway():
		return api.Errorf(api.CodeWrongState, "%s contains the provisional ID %s, which the service does not know: reject it, or use --force to send it as it is", p.label(), p.Flagged[0])
	}
	return nil
}
