package catalog

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Restore is the record of a rollback.
type Restore struct {
	ID                    string    `json:"id"`
	RequestID             string    `json:"request_id"`
	SessionID             string    `json:"session_id"`
	CheckpointID          string    `json:"checkpoint_id"`
	CreatedAt             time.Time `json:"created_at"`
	FromDisk              bool      `json:"from_disk,omitempty"`
	SafetyCheckpointID    string    `json:"safety_checkpoint_id,omitempty"`
	ActionsNotUndone      []Action  `json:"actions_not_undone"`
	ActionsNotUndoneCount int       `json:"actions_not_undone_count"`
}

// Action is a copy of one of the ledger's, as it was at a rollback.
type Action struct {
	ID                 string          `json:"id"`
	State              api.ActionState `json:"state"`
	LedgerID           string          `json:"ledger_id"`
	FamilyID           string          `json:"family_id"`
	SessionID          string          `json:"session_id"`
	ExecutionID        string          `json:"execution_id"`
	Method             string          `json:"method"`
	Origin             string          `json:"origin"`
	Path               string          `json:"path"`
	Lane               string          `json:"lane"`
	Operation          string          `json:"operation,omitempty"`
	Key                string          `json:"key,omitempty"`
	Status             int             `json:"status,omitempty"`
	Detail             string          `json:"detail,omitempty"`
	CreatedAt          time.Time       `json:"created_at"`
	FinishedAt         time.Time       `json:"finished_at,omitzero"`
	Resolution         *Resolution     `json:"resolution,omitempty"`
	EarlierResolutions []Resolution    `json:"earlier_resolutions,omitempty"`
	CorrectedBy        string          `json:"corrected_by,omitempty"`
	Corrects           string          `json:"corrects,omitempty"`
	Release            *Release        `json:"release,omitempty"`
	Waivers            []Waiver        `json:"waivers,omitempty"`
	Mark               api.Mark        `json:"mark,omitempty"`
}

// Resolution records who ended a doubt.
type Resolution struct {
	Happened bool      `json:"happened"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
}

// Release records who freed a declared key.
type Release struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// Waiver records who lifted an action's hold on a session.
type Waiver struct {
	SessionID string    `json:"session_id"`
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Reason    string    `json:"reason,omitempty"`
}

// View returns what the API shows of the rollback.
func (r *Restore) View() api.Restore {
	return api.Restore{
		ID: r.ID, RequestID: r.RequestID, SessionID: r.SessionID, CheckpointID: r.CheckpointID, CreatedAt: r.CreatedAt,
		SafetyCheckpointID: r.SafetyCheckpointID, FromDisk: r.FromDisk,
		ActionsNotUndone: each(r.ActionsNotUndone, Action.view), ActionsNotUndoneCount: r.ActionsNotUndoneCount,
	}
}

func (a Action) view() api.Action {
	return api.Action{
		ID: a.ID, State: a.State, LedgerID: a.LedgerID, FamilyID: a.FamilyID, SessionID: a.SessionID, ExecutionID: a.ExecutionID,
		Method: a.Method, Origin: a.Origin, Path: a.Path, Lane: a.Lane, Operation: a.Operation, Key: a.Key, Status: a.Status, Detail: a.Detail,
		CreatedAt: a.CreatedAt, FinishedAt: a.FinishedAt, CorrectedBy: a.CorrectedBy, Corrects: a.Corrects, Mark: a.Mark,
		Resolution: (*api.Resolution)(a.Resolution), Release: (*api.Release)(a.Release),
		EarlierResolutions: each(a.EarlierResolutions, func(r Resolution) api.Resolution { return api.Resolution(r) }),
		Waivers:            each(a.Waivers, func(w Waiver) api.Waiver { return api.Waiver(w) }),
	}
}

// ActionsOf returns actions as a rollback's record lists them. It never returns nil.
func ActionsOf(actions []api.Action) []Action { return append([]Action{}, each(actions, actionOf)...) }

func actionOf(a api.Action) Action {
	return Action{
		ID: a.ID, State: a.State, LedgerID: a.LedgerID, FamilyID: a.FamilyID, SessionID: a.SessionID, ExecutionID: a.ExecutionID,
		Method: a.Method, Origin: a.Origin, Path: a.Path, Lane: a.Lane, Operation: a.Operation, Key: a.Key, Status: a.Status, Detail: a.Detail,
		CreatedAt: a.CreatedAt, FinishedAt: a.FinishedAt, CorrectedBy: a.CorrectedBy, Corrects: a.Corrects, Mark: a.Mark,
		Resolution: (*Resolution)(a.Resolution), Release: (*Release)(a.Release),
		EarlierResolutions: each(a.EarlierResolutions, func(r api.Resolution) Resolution { return Resolution(r) }),
		Waivers:            each(a.Waivers, func(w api.Waiver) Waiver { return Waiver(w) }),
	}
}
