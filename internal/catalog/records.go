package catalog

import (
	"encoding/json"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

type kind struct{ name, idPrefix string }

var (
	kindTemplate   = kind{"template", "tpl"}
	kindSession    = kind{"session", "ses"}
	kindCheckpoint = kind{"checkpoint", "ckp"}
	kindPolicy     = kind{"policy", "pol"}
	kindSecret     = kind{"secret", "sec"}
	kindLedger     = kind{"ledger", "led"}
	kindToken      = kind{"token", "tok"}
	kindDrill      = kind{"drill", "drl"}
)

// use is a reference that keeps its target from being deleted.
type use struct {
	kind kind
	id   string
}

// Stored is what etcd knows about a record.
type Stored struct {
	// ModRevision is the revision at which the record last changed.
	ModRevision int64 `json:"-"`
}

func (s *Stored) stored() *Stored { return s }
func (*Stored) uses() []use       { return nil }

// Marks says which of its family's actions a guest knows about. Only the
// ledger reads it. Nil is a guest that knows of none.
type Marks = json.RawMessage



// Template is the record of a template.
type Template struct {
	api.Template
	Stored
	// HostID is the host that builds or built it.
	HostID   string    `json:"host_id"`
	Snapshot *snapshot.Snapshot `json:"snapshot,omitempty"`
	// BuildKey is the same for builds that had the same inputs.
	BuildKey string `json:"build_key,omitempty"`
}

func (t *Template) uses() []use {
	if t.State != api.TemplateBuilding {
		return nil
	}
	return []use{{kindPolicy, t.BuildPolicyID}}
}

// Session is the record of a session. A ledger claim compares its ModRevision,
// which covers both the epoch and the choice of policy.
type Session struct {
	api.Session
	Stored
	// Snapshot is what the running execution pages from, or else what the next
	// one starts from.
	Snapshot snapshot.Snapshot `json:"snapshot"`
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
	// Started is false until the first execution has served.
	Started bool `json:"started"`
}

// RewindTo chooses what the session's next execution starts from.
func (s *Session) RewindTo(to snapshot.Snapshot, marks Marks) {
	s.Snapshot, s.Marks, s.Rewind, s.Unsalvaged = to, marks, true, false
}

// Hosted reports whether the session's host has, or is about to have, state
// of it that the store lacks. No other host may then take it.
func (s *Session) Hosted() bool {
	return s.State == api.SessionRunning || s.State.Passing() || s.Unsalvaged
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

// Checkpoint is the record of a checkpoint.
type Checkpoint struct {
	api.Checkpoint
	Stored
	Snapshot snapshot.Snapshot `json:"snapshot"`
	Marks    Marks    `json:"marks,omitempty"`
	// Epoch is its source's at the time.
	Epoch int64 `json:"epoch"`
}

// Policy is the record of a policy.
type Policy struct {
	api.Policy
	Stored
	// ForDrill marks a copy whose writes go to a stand-in, or nowhere.
	ForDrill bool `json:"for_drill,omitempty"`
}

func (p *Policy) uses() (secrets []use) {
	for _, rule := range p.Egress {
		if rule.Credential != nil {
			secrets = append(secrets, use{kindSecret, rule.Credential.SecretID})
		}
	}
	return secrets
}

// Secret is the record of a secret.
type Secret struct {
	api.Secret
	Stored
	// Sealed is the value, sealed by the cluster key with the ID as context.
	Sealed []byte `json:"sealed"`
}

// Ledger is the record of a ledger.
type Ledger struct {
	api.Ledger
	Stored
}

// Drill is the record of a drill.
type Drill struct {
	api.Drill
	Stored
	// HostID is the host that runs or ran it.
	HostID string `json:"host_id"`
	// Tidy is set once its temporary objects are gone.
	Tidy bool `json:"tidy"`
}

// Token is the record of a token.
type Token struct {
	api.Token
	Stored
	// Hash is the SHA-256 of the token's text.
	Hash string `json:"hash"`
}

// Expired reports whether the token's time is up at now.
func (t *Token) Expired(now time.Time) bool { return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt) }
