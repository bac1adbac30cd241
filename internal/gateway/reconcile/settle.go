package reconcile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// tooSoon is an absence that will count after that much longer.
type tooSoon time.Duration

func (tooSoon) Error() string { return "the service shows nothing, and absent_after has not passed" }

// settle makes one lookup, and resolves the action. An error says why it did not.
func (r *runner) settle(ctx context.Context, d *doubt) error {
	encoded, err := r.ledger.Lookup(ctx, d.Doubt)
	if err != nil {
		return err
	}
	var l lookup
	if err := json.Unmarshal(encoded, &l); err != nil {
		return err
	}
	grant, err := r.grant(ctx, d, l.PolicyID)
	if err != nil {
		return err
	}
	rule := gate.RuleFor(grant.Policy, d.Origin)
	if rule == nil || grant.StandIn != nil {
		return errors.New("the session's policy no longer reaches the service")
	}
	how := l.howIn(rule)
	if how == nil {
		return fmt.Errorf("rule %q no longer has the lookup that the write was made under", rule.Name)
	}
	if accountOf(grant, rule) != l.Account {
		return fmt.Errorf("rule %q has another credential or connect_to than the write had, so it may reach another account", rule.Name)
	}

	// An answer may describe the moment at which it was asked for, however late it comes.
	waited := time.Since(d.known)
	answer, err := l.ask(ctx, r.host, grant, rule, d.Origin)
	if err != nil {
		return err
	}
	value, err := l.find(how, answer)
	if err != nil {
		return err
	}
	if value != nil {
		return r.ledger.Settle(ctx, d.Doubt, &grant.Permit, l.happened(value))
	}
	switch left := how.AbsentAfter.Value() - waited; {
	case how.AbsentAfter == "":
		return errors.New("the service shows nothing, and the route has no absent_after")
	case l.GuestsCredential:
		return errors.New("the service shows nothing, but the write had a credential of the guest's own, which the lookup lacks")
	case d.Sending:
		return errors.New("the service shows nothing, but a host may still be sending the write")
	case left > 0:
		return tooSoon(left)
	}
	reason := fmt.Sprintf("the route's lookup found nothing, at least %s after the send ended", how.AbsentAfter)
	return r.ledger.Settle(ctx, d.Doubt, &grant.Permit, api.ActionResolve{Reason: reason})
}

// grant reads the session's policy as it is today or, if the session is gone, the one that the write was made under.
func (r *runner) grant(ctx context.Context, d *doubt, policyID string) (*gate.Grant, error) {
	s, err := r.host.Catalog.Sessions.Get(ctx, d.Project, d.SessionID)
	if err == nil {
		policyID = s.PolicyID
	} else if !api.HasCode(err, api.CodeNotFound) {
		return nil, err
	}
	return r.host.ReadPolicy(ctx, d.Project, policyID)
}
