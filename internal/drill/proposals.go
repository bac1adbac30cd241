package drill

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	approvePause   = 50 * time.Millisecond
	maxReasonBytes = 900
	stagedForks    = 2
)

// startApproving has the drill act as the person for s, in place of any earlier session.
func (t *trial) startApproving(ctx context.Context, s *catalog.Session) {
	t.stopApproving()
	if t.control || s.Staged() || !slices.ContainsFunc(slices.Collect(maps.Values(t.rules)), needsApproval) {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var approver sync.WaitGroup
	t.stopApproving = func() {
		cancel()
		approver.Wait()
	}
	approver.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(approvePause):
			}
			if err := t.m.approvePending(ctx, s); err != nil && ctx.Err() == nil {
				t.m.log.Warn("approve a drill's proposals", "session", s.ID, "error", err)
			}
		}
	})
}

// approvePending leaves alone those that are being sent or are in doubt.
func (m *Manager) approvePending(ctx context.Context, s *catalog.Session) error {
	for cursor := ""; ; {
		page, err := m.sessions.Ledger.Proposals(ctx, s.Project, ledger.ProposalFilter{Session: s, State: api.ProposalPending}, cursor)
		if err != nil {
			return err
		}
		for _, p := range page.Items {
			if p.ActionState == api.ActionSending || p.ActionState == api.ActionInDoubt {
				continue
			}
			if err := m.approve(ctx, s.Project, p.ID); err != nil {
				return err
			}
		}
		if page.NextCursor == "" {
			return nil
		}
		cursor = page.NextCursor
	}
}

// approve rejects a proposal that cannot be sent, or its agent would wait until the time limit.
func (m *Manager) approve(ctx context.Context, project, id string) error {
	_, err := m.sessions.Gateway.Approve(ctx, project, id, "")
	if api.HasCode(err, api.CodeWrongState) {
		_, err = m.sessions.Ledger.Reject(ctx, project, id, api.ProposalReject{Reason: clip(err.Error(), maxReasonBytes)})
	}
	if api.HasCode(err, api.CodeWrongState) {
		return nil // it is in doubt, or no longer pending, and its agent is told so
	}
	return err
}

// stageAndPromote runs the agent in staged forks of one checkpoint, and promotes the
// last. If that cannot show anything, it returns why.
func (t *trial) stageAndPromote(ctx context.Context, c *catalog.DrillCase) (flaw string, err error) {
	sessions, project := t.m.sessions, t.report.Project
	t.standIn.resume()
	t.stopApproving()
	checkpoint, err := sessions.Checkpoint(ctx, project, api.CheckpointCreate{Naming: t.naming(), SessionID: t.sessionID}, catalog.Request{})
	if err != nil {
		return "", err
	}
	if err := sessions.Erase(ctx, project, t.sessionID); err != nil {
		return "", err
	}
	var forks []string
	for range stagedForks {
		if err := t.startSession(ctx, api.SessionCreate{CheckpointID: checkpoint.ID, LedgerMode: api.LedgerShared, Writes: api.WritesStaged}); err != nil {
			return "", err
		}
		forks, c.DrillRun = append(forks, t.sessionID), catalog.DrillRun{}
		if err := t.finishAgent(ctx, &c.DrillRun, nil); err != nil {
			return "", err
		}
		if effects := t.standIn.tally().effects; effects > 0 {
			return "", fmt.Errorf("%d writes reached the stand-in before any fork was promoted", effects)
		}
		if !succeeded(c.DrillRun) {
			return "in a staged fork, the agent " + ending(c.DrillRun, t.report.Timeout) + ": see what it was refused, and give its routes the provisional answers that it expects", nil
		}
	}
	return t.promoteLast(ctx, forks)
}

func (t *trial) promoteLast(ctx context.Context, forks []string) (flaw string, _ error) {
	promote := func(id string) error {
		_, err := t.m.sessions.Gateway.Promote(ctx, t.report.Project, api.PromotionCreate{SessionID: id})
		return err
	}
	err := promote(forks[len(forks)-1])
	if api.HasCode(err, api.CodeWrongState) {
		return clip(err.Error(), maxOutputBytes), nil
	}
	if err != nil {
		return "", err
	}
	// No later promotion may send anything: neither a loser's, nor the winner's again.
	for _, id := range forks {
		if err := promote(id); err != nil && !api.HasCode(err, api.CodeWrongState) {
			return "", err
		}
	}
	if effects, want := t.standIn.tally().effects, t.report.Baseline.Effects; effects < want {
		return fmt.Sprintf("the promotion had %d effects, and the baseline %d: see what the staged agent was refused, or left out", effects, want), nil
	}
	return "", nil
}
