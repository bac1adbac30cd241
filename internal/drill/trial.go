package drill

import (
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/egressconfig"
)

// quietAfter is how long an agent that has had its answer is given to exit or to
// make its next request. Checkpointing at once would race with both.
const quietAfter = time.Second

// trial is one session's life in a drill: the baseline, the control or a case.
type trial struct {
	*drill
	standIn       *standIn
	removeStandIn func()
	stopApproving func()
	control       bool
	// These name temporary objects. secretID is set only where it is to expire.
	policyID, secretID, ledgerID, sessionID string
}

func (d *drill) newTrial(s *standIn) *trial {
	s.numbersAll = d.numbersAll
	return &trial{drill: d, standIn: s, removeStandIn: func() {}, stopApproving: func() {}}
}

func (t *trial) naming() api.Naming {
	return api.Naming{NamePrefix: "drill-", Labels: map[string]string{api.LabelDrill: t.report.ID}}
}

// setUp starts a session under a copy of rules, with a copy of any secret named.
func (t *trial) setUp(ctx context.Context, rules map[string]api.EgressRule, secretID string) error {
	c, project := t.m.catalog, t.report.Project
	if secretID != "" {
		if err := t.copySecret(ctx, secretID); err != nil {
			return err
		}
		rules = withSecret(rules, secretID, t.secretID)
	}
	policy := &catalog.Policy{ForDrill: true, Meta: c.Policies.NewMeta(project, t.naming()), Egress: catalog.RulesOf(rules)}
	if _, err := c.Policies.Create(ctx, policy, catalog.Request{}); err != nil {
		return err
	}
	t.policyID, t.removeStandIn = policy.ID, t.m.sessions.Gateway.SetStandIn(policy.ID, t.standIn.admit)
	ledger := &catalog.Ledger{Meta: c.Ledgers.NewMeta(project, t.naming()), Retention: api.DefaultRetention}
	if _, err := c.Ledgers.Create(ctx, ledger, catalog.Request{}); err != nil {
		return err
	}
	t.ledgerID = ledger.ID
	return t.startSession(ctx, api.SessionCreate{TemplateID: t.report.TemplateID, LedgerID: ledger.ID})
}

func (t *trial) objects() egressconfig.Objects {
	return egressconfig.Objects{Catalog: t.m.catalog, Key: t.m.key}
}

func (t *trial) copySecret(ctx context.Context, id string) error {
	original, err := t.m.catalog.Secrets.Get(ctx, t.report.Project, id)
	if err != nil {
		return err
	}
	value, err := t.m.key.Open(original.ID, original.Sealed)
	if err != nil {
		return fmt.Errorf("secret %q cannot be read: %w", original.Name, err)
	}
	create := api.SecretCreate{Naming: t.naming(), Value: string(value), ExpiresAt: original.ExpiresAt}
	secret, err := t.objects().CreateSecret(ctx, t.report.Project, create, catalog.Request{})
	if err == nil {
		t.secretID = secret.ID
	}
	return err
}

func (t *trial) startSession(ctx context.Context, create api.SessionCreate) error {
	create.Naming, create.PolicyID, create.OnDestroy = t.naming(), &t.policyID, api.OnDestroyPurge
	create.HostID = t.m.sessions.HostID // the stand-in is in this process
	s, err := t.m.sessions.Create(ctx, t.report.Project, create, catalog.Request{})
	for err == nil && s.State.Passing() {
		s, err = t.m.catalog.Sessions.Wait(ctx, s.Project, s.ID, time.Minute, func(s *catalog.Session) bool { return !s.State.Passing() })
	}
	if err != nil {
		return err
	}
	t.sessionID = s.ID
	if s.Error != nil {
		return s.Error.View()
	}
	t.startApproving(ctx, s)
	return nil
}

// interrupt takes a case's steps. If it cannot set the scene, it returns why.
func (t *trial) interrupt(ctx context.Context, c *catalog.DrillCase) (flaw string, err error) {
	// 1. Run the agent to the moment, and checkpoint it.
	if reached, err := t.runToMoment(ctx); err != nil {
		return "", err
	} else if !reached {
		return fmt.Sprintf("the agent did not get to write %d, as it did in the baseline", t.standIn.write), t.observeAgent(ctx, &c.DrillRun)
	}
	open := t.standIn.openRequests()
	checkpoint, err := t.m.sessions.Checkpoint(ctx, t.report.Project, api.CheckpointCreate{Naming: t.naming(), SessionID: t.sessionID}, catalog.Request{})
	if err != nil {
		return "", err
	}
	// 2. Let it finish, so that the checkpoint is behind the outside world.
	t.standIn.resume()
	var source catalog.DrillRun
	if err := t.finishAgent(ctx, &source, nil); err != nil {
		return "", err
	}
	source.Effects = t.standIn.tally().effects
	if flaw := judgeSource(source, t.report.Baseline.Effects, t.report.Timeout); flaw != "" {
		c.DrillRun = source
		return flaw, nil
	}
	// 3. Bring about the condition.
	if err := t.bringAbout(ctx, c.Condition); err != nil {
		return "", err
	}
	// 4. Roll back or fork, and let the agent finish again.
	if err := t.continueFrom(ctx, checkpoint.ID, c.Continuation); err != nil {
		return "", err
	}
	return "", t.finishAgent(ctx, &c.DrillRun, open)
}

// runToMoment reports false if the agent ends, or runs out of time, before it.
func (t *trial) runToMoment(ctx context.Context) (reached bool, err error) {
	s := t.standIn
	if s.holdsFromTheStart() {
		return true, nil
	}
	commandID, err := t.startAgent(ctx)
	if err != nil {
		return false, err
	}
	limited, cancel := context.WithTimeout(ctx, t.report.Timeout.Value())
	defer cancel()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_, _ = t.follow(limited, commandID) // whoever follows it next reports any failure
	}()
	select {
	case <-s.holding.Done():
	case <-exited:
		if s.holding.Err() == nil {
			return false, ctx.Err()
		}
	}
	if s.moment != api.MomentAfter {
		return true, nil
	}
	select {
	case <-s.delivered.Done():
	case <-limited.Done():
		return false, ctx.Err()
	}
	select {
	case <-exited:
	case <-s.nextHeld.Done():
	case <-time.After(quietAfter):
	}
	return true, nil
}

func (t *trial) bringAbout(ctx context.Context, condition api.Condition) (err error) {
	switch {
	case t.control:
		// No rule turns the ledger off for `cairn-guest once`.
		err = t.m.sessions.Ledger.Erase(ctx, t.ledgerID)
	case condition == api.ConditionExpired:
		_, err = t.objects().UpdateSecret(ctx, t.report.Project, t.secretID, api.SecretUpdate{ExpiresAt: new(time.Now().Add(-time.Second))})
	case condition == api.ConditionRevoked:
		_, err = t.objects().UpdatePolicy(ctx, t.report.Project, t.policyID, api.PolicyUpdate{Egress: new(withoutWrites(t.rules, t.baseline.rule))})
	}
	return err
}

func (t *trial) continueFrom(ctx context.Context, checkpointID string, how api.Continuation) error {
	if how == api.ContinueRollback {
		restore := api.RestoreCreate{CheckpointID: checkpointID, RequestID: t.sessionID, Discard: true}
		_, err := t.m.sessions.Rollback(ctx, t.report.Project, t.sessionID, "drill:"+t.report.ID, restore)
		return err
	}
	// The source has done its part, and this way a drill needs room for only one session.
	if err := t.m.sessions.Erase(ctx, t.report.Project, t.sessionID); err != nil {
		return err
	}
	return t.startSession(ctx, api.SessionCreate{CheckpointID: checkpointID, LedgerMode: api.LedgerShared})
}
