package ledger

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// summary is the part of a record that operators see. It is apart from
// api.Action, which describes the fields, so that the API can change without
// changing what is stored.
type summary struct {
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
	Resolution         *resolution     `json:"resolution,omitempty"`
	EarlierResolutions []resolution    `json:"earlier_resolutions,omitempty"`
	CorrectedBy        string          `json:"corrected_by,omitempty"`
	Corrects           string          `json:"corrects,omitempty"`
	Release            *keyRelease     `json:"release,omitempty"`
}

type resolution struct {
	Happened bool      `json:"happened"`
	By       string    `json:"by"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
}

type keyRelease struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// public returns the action without its waivers and mark, which are kept elsewhere.
func (a *summary) public() api.Action {
	shown := api.Action{
		ID: a.ID, State: a.State, LedgerID: a.LedgerID, FamilyID: a.FamilyID, SessionID: a.SessionID, ExecutionID: a.ExecutionID,
		Method: a.Method, Origin: a.Origin, Path: a.Path, Lane: a.Lane, Operation: a.Operation, Key: a.Key,
		Status: a.Status, Detail: a.Detail, CreatedAt: a.CreatedAt, FinishedAt: a.FinishedAt,
		Resolution: (*api.Resolution)(a.Resolution), CorrectedBy: a.CorrectedBy, Corrects: a.Corrects, Release: (*api.Release)(a.Release),
	}
	for _, earlier := range a.EarlierResolutions {
		shown.EarlierResolutions = append(shown.EarlierResolutions, api.Resolution(earlier))
	}
	return shown
}
