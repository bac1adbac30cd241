package ledger

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// waiver is the lasting record of one waiver, for one family's actions.
type waiver struct {
	grant
	Actions seqSet `json:"actions"`
}

// grant says who let which session write, when and why.
type grant struct {
	SessionID string    `json:"session_id"`
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Reason    string    `json:"reason,omitempty"`
}

// Waive lifts the hold that missed actions have on a session, running or not,
// and returns them. With All it passes over those whose outcome is unknown and
// those already waived. A waived action still answers an identical request.
func (l *Ledger) Waive(ctx context.Context, s *catalog.Session, by string, req api.WaiverCreate) (_ []api.Action, err error) {
	if req.ActionID, err = l.completeID(ctx, s.Project, req.ActionID); err != nil {
		return nil, err
	}
	for {
		actions, err := l.waive(ctx, s, "", grant{By: by}, req, func(api.Action) error { return nil })
		if !errors.Is(err, errStale) {
			return actions, err
		}
	}
}

// Waive is Ledger.Waive on the guest's own word. An action for which allowed
// returns an error is passed over by All, and otherwise fails with that error.
func (e *Execution) Waive(ctx context.Context, req api.WaiverCreate, allowed func(api.Action) error) ([]api.Action, error) {
	if _, err := e.Marks(ctx); err != nil {
		return nil, err
	}
	e.mu.Lock()
	begun := e.known.begun
	e.mu.Unlock()
	return e.l.waive(ctx, &e.session, begun, grant{By: "agent"}, req, allowed)
}

// waive fails with errStale if the session is rewound meanwhile, or has been
// since begun, which may be empty.
func (l *Ledger) waive(ctx context.Context, s *catalog.Session, begun string, who grant, req api.WaiverCreate, allowed func(api.Action) error) ([]api.Action, error) {
	if err := req.Validate(); err != nil {
		return nil, err
	}
	m, err := l.loadMarks(ctx, s)
	if err != nil {
		return nil, err
	}
	chosen, err := l.toWaive(ctx, s, m.value.Marks, req, allowed)
	if err != nil {
		return nil, err
	}
	who.SessionID, who.At, who.Reason = s.ID, time.Now().UTC(), req.Reason
	if err := l.commitWaiver(ctx, s, cmp.Or(begun, m.value.Begun), chosen, who); err != nil {
		return nil, err
	}
	return l.describe(ctx, chosen...)
}

func (l *Ledger) toWaive(ctx context.Context, s *catalog.Session, m marks, req api.WaiverCreate, allowed func(api.Action) error) (chosen []*record, err error) {
	if req.All {
		for r, err := range l.unseen(ctx, m.waivedAsSeen()) {
			if err != nil {
				return nil, err
			}
			if r.binds() && !r.unknown() && allowed(r.public()) == nil {
				chosen = append(chosen, r)
			}
		}
		return chosen, nil
	}
	r, err := l.find(ctx, s.Project, req.ActionID)
	if err != nil {
		return nil, err
	}
	switch f := m.covering(r.ref()); {
	case f == nil:
		return nil, api.Errorf(api.CodeInvalid, "action %s is not in the family of session %q, so it does not hold that session", r.ID, s.Name)
	case !r.binds():
		return nil, api.Errorf(api.CodeWrongState, "action %s had no effect, so it holds nothing", r.ID)
	case f.Seen.has(r.Seq):
		return nil, api.Errorf(api.CodeWrongState, "session %q has seen action %s, so there is nothing to waive", s.Name, r.ID)
	}
	return []*record{r}, allowed(r.public())
}

// commitWaiver retries by itself, since a running guest's marks change often.
func (l *Ledger) commitWaiver(ctx context.Context, s *catalog.Session, begun string, chosen []*record, who grant) error {
	for {
		m, err := l.loadMarks(ctx, s)
		if err != nil {
			return err
		}
		if m.value.Begun != begun {
			return errStale
		}
		added, ids := map[string]*waiver{}, []string{}
		for _, r := range chosen {
			if f := m.value.Marks.of(r.FamilyID); !f.Waived.has(r.Seq) {
				if added[r.FamilyID] == nil {
					added[r.FamilyID] = &waiver{grant: who}
				}
				added[r.FamilyID].Actions.add(r.Seq)
				f.Waived.add(r.Seq)
				ids = append(ids, r.ID)
			}
		}
		if len(added) == 0 {
			return nil
		}
		told := map[string]string{"action_id": ids[0], "actions": strconv.Itoa(len(ids))}
		ops := []clientv3.Op{put(marksKey(s.ID), m.value), sessionEvent(ctx, s, "session.waived", told)}
		for family, w := range added {
			ops = append(ops, put(waiverKey(family, newActionID(who.At)), w))
		}
		resp, err := l.txn(ctx, []clientv3.Cmp{unchanged(marksKey(s.ID), m.revision)}, ops)
		if err != nil || resp.Succeeded {
			return err
		}
	}
}
