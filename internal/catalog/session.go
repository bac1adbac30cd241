package catalog

import (
	"cmp"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Session is the record of a session. A ledger claim compares its ModRevision,
// which covers both the epoch and the choice of policy.
type Session struct {
	Meta
	Stored
	TemplateID    string            `json:"template_id"`
	CheckpointID  string            `json:"checkpoint_id,omitempty"`
	PolicyID      string            `json:"policy_id,omitempty"`
	LedgerID      string            `json:"ledger_id"`
	LedgerMode    api.LedgerMode    `json:"ledger_mode,omitempty"`
	FamilyID      string            `json:"family_id"`
	GuestMetadata map[string]string `json:"guest_metadata,omitempty"`
	DesiredState  api.DesiredState  `json:"desired_state"`
	Limits
	Protection
	PolicyInherited bool           `json:"policy_inherited,omitempty"`
	Deadline        time.Time      `json:"deadline,omitzero"`
	OnDeadline      api.OnDeadline `json:"on_deadline,omitempty"`
	Environment
	// Writes is empty for direct.
	Writes   api.Writes `json:"writes,omitempty"`
	Promoted bool       `json:"promoted,omitempty"`
	// FromDisk only tells how it was created. Snapshot and Marks decide how it starts.
	FromDisk bool `json:"from_disk,omitempty"`

	State    api.SessionState `json:"state"`
	Health   api.Health       `json:"health"`
	Error    *Problem         `json:"error,omitempty"`
	Troubles []Trouble        `json:"troubles,omitempty"`
	// HostID is the host that runs the session or, at rest, looks after it.
	HostID        string `json:"host_id"`
	ExecutionID   string `json:"execution_id"`
	Epoch         int64  `json:"epoch"`
	RestoreMillis int64  `json:"restore_ms,omitempty"`

	// Snapshot is what the running execution pages from, or else what the next
	// one starts from.
	Snapshot snapshot.Snapshot `json:"snapshot"`
	// Durability is set for a live fork. While it is pending, the fork runs from the capture that its host holds for
	// CheckpointID. The images of Snapshot are then only what that lies over, and nothing may start from them.
	Durability api.Durability `json:"durability,omitempty"`
	// Marks belong to Snapshot. The ledger keeps those of the running execution.
	Marks Marks `json:"marks,omitempty"`
	// Rewind is true from the moment Snapshot is chosen until the ledger has
	// been given Marks.
	Rewind bool `json:"rewind,omitempty"`
	// ParentID is the checkpoint that the session last took or started from.
	ParentID string `json:"last_checkpoint_id,omitempty"`
	// SourceID is the session that a fork's checkpoint was taken from.
	SourceID string `json:"source_id,omitempty"`
	// LedgerDeleted is true for a fork of a checkpoint that outlived its ledger.
	LedgerDeleted bool `json:"ledger_deleted,omitempty"`
	// Unsalvaged is true from a crash until that execution's disk is in Snapshot.
	Unsalvaged bool `json:"unsalvaged,omitempty"`
	// ExpiredAt is when it became expired. It is zero in the records of 0.1.0.
	ExpiredAt time.Time `json:"expired_at,omitzero"`
	// Started is false until the first execution has served.
	Started bool `json:"started"`

	Trace Trace `json:"trace,omitzero"`

	// Holds is never stored. The gateway works it out for a get or a list.
	Holds []api.Hold `json:"-"`
}

// RewindTo chooses what the session's next execution starts from.
func (s *Session) RewindTo(to snapshot.Snapshot, marks Marks) {
	s.Snapshot, s.Marks, s.Rewind, s.Unsalvaged = to, marks, true, false
	if s.AwaitsStore() {
		s.Durability = api.DurabilityDurable
	}
}

// AwaitsStore reports whether the session is a live fork that is not durable yet.
func (s *Session) AwaitsStore() bool { return s.Durability == api.DurabilityPending }

// Hosted reports whether the session's host has, or is about to have, state
// of it that the store lacks. No other host may then take it.
func (s *Session) Hosted() bool {
	return s.State == api.SessionRunning || s.State.Passing() || s.Unsalvaged || s.AwaitsStore()
}

// Alive is false for a record that only tells how a session ended.
func (s *Session) Alive() bool { return s.State != api.SessionFailed && s.State != api.SessionExpired }

func (s *Session) uses() []use {
	if !s.Alive() {
		return nil
	}
	if s.LedgerDeleted {
		return []use{{kindPolicy, s.PolicyID}}
	}
	return []use{{kindPolicy, s.PolicyID}, {kindLedger, s.LedgerID}}
}

// Limits says when a session pauses and ends.
type Limits struct {
	IdleTimeout api.Duration  `json:"idle_timeout,omitempty"`
	TTL         api.Duration  `json:"ttl,omitempty"`
	OnDestroy   api.OnDestroy `json:"on_destroy,omitempty"`
}

// Trouble is one thing that is wrong with a running session.
type Trouble struct {
	Code   api.TroubleCode `json:"code"`
	Detail string          `json:"detail"`
	Since  time.Time       `json:"since"`
}

// View returns what the API shows of the session.
func (s *Session) View() api.Session {
	troubles := s.ExecutionTroubles()
	if s.RecoveryTrouble != nil {
		troubles = append(troubles, api.Trouble(*s.RecoveryTrouble))
	}
	return api.Session{
		Meta: s.view(), TemplateID: s.TemplateID, CheckpointID: s.CheckpointID, PolicyID: s.PolicyID, PolicyInherited: s.PolicyInherited,
		LedgerID: s.LedgerID, LedgerMode: s.LedgerMode, FamilyID: s.FamilyID, GuestMetadata: s.GuestMetadata,
		DesiredState: s.DesiredState, Limits: api.Limits(s.Limits), State: s.State, Health: s.Health, Error: s.Error.View(), Holds: s.Holds,
		HostID: s.HostID, ExecutionID: s.ExecutionID, Epoch: s.Epoch, RestoreMillis: s.RestoreMillis,
		Deadline: s.Deadline, OnDeadline: s.OnDeadline, EnvNames: s.EnvNames, Writes: cmp.Or(s.Writes, api.WritesDirect), Promoted: s.Promoted,
		Durability: s.Durability, FromDisk: s.FromDisk,
		Protection:      api.Protection{CheckpointEvery: s.CheckpointEvery, Recovery: cmp.Or(s.Recovery, api.RecoveryManual)},
		RecoveryPointAt: s.RecoveryPointAt, LastRecovery: s.LastRecovery.view(), Troubles: troubles,
	}
}

// ExecutionTroubles returns what SetTroubles was last given.
func (s *Session) ExecutionTroubles() []api.Trouble {
	return each(s.Troubles, func(t Trouble) api.Trouble { return api.Trouble(t) })
}

// SetTroubles replaces what is wrong with the session.
func (s *Session) SetTroubles(troubles []api.Trouble) {
	s.Troubles = each(troubles, func(t api.Trouble) Trouble { return Trouble(t) })
}
