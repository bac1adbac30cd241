package catalog

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Protection is the part of a session's record that lets it outlive its VM and its host.
type Protection struct {
	CheckpointEvery api.Duration `json:"checkpoint_every,omitempty"`
	// Recovery is empty for manual.
	Recovery api.Recovery `json:"recovery,omitempty"`
	// Fences is true once the session's host has learnt that it is automatic. Only then
	// is it sure to send nothing without a lease, so only then may it be taken.
	Fences          bool      `json:"fences,omitempty"`
	RecoveryPointAt time.Time `json:"recovery_point_at,omitzero"`
	// ServedAt is when the latest execution began to serve.
	ServedAt     time.Time     `json:"served_at,omitzero"`
	LastRecovery *LastRecovery `json:"last_recovery,omitempty"`
	// FailedResume is set from when an automatic session fails to resume until it runs again.
	FailedResume *Retries `json:"failed_resume,omitempty"`
	// RecoveryTrouble is apart from Troubles, which an execution replaces as a whole.
	RecoveryTrouble *Trouble `json:"recovery_trouble,omitempty"`
}

// LastRecovery is the record of an automatic recovery.
type LastRecovery struct {
	Cause            api.Loss           `json:"cause"`
	HostID           string             `json:"host_id"`
	NoticedAt        time.Time          `json:"noticed_at"`
	RecoveredAt      time.Time          `json:"recovered_at,omitzero"`
	From             api.RecoverySource `json:"from,omitempty"`
	CheckpointID     string             `json:"checkpoint_id,omitempty"`
	LostMillis       int64              `json:"lost_ms"`
	DiskCheckpointID string             `json:"disk_checkpoint_id,omitempty"`

	// Failures counts the crashes and failed starts in a row. Tries counts this recovery's
	// starts that failed for any cause, lack of room included, and NextAt is when the next is due.
	Failures int       `json:"failures,omitempty"`
	Tries    int       `json:"tries,omitempty"`
	NextAt   time.Time `json:"next_at,omitzero"`
}

// Retries counts as LastRecovery does.
type Retries struct {
	Failures int       `json:"failures,omitempty"`
	Tries    int       `json:"tries,omitempty"`
	NextAt   time.Time `json:"next_at,omitzero"`
}

func (r *LastRecovery) view() *api.LastRecovery {
	if r == nil {
		return nil
	}
	return &api.LastRecovery{
		Cause: r.Cause, HostID: r.HostID, NoticedAt: r.NoticedAt, RecoveredAt: r.RecoveredAt,
		From: r.From, CheckpointID: r.CheckpointID, LostMillis: r.LostMillis, DiskCheckpointID: r.DiskCheckpointID,
	}
}

// eventData is nil until the session runs again.
func (r *LastRecovery) eventData() map[string]string {
	if r == nil || r.RecoveredAt.IsZero() {
		return nil
	}
	return map[string]string{
		"cause": string(r.Cause), "lost_host_id": r.HostID, "from": string(r.From), "checkpoint_id": r.CheckpointID,
		"lost_ms": strconv.FormatInt(r.LostMillis, 10), "disk_checkpoint_id": r.DiskCheckpointID,
	}
}

// Automatic reports whether the session is recovered with no operator. Its record then has
// stagedFormat: a host of 0.1.0 refuses it, and would otherwise run it and never fence it.
func (p *Protection) Automatic() bool { return p.Recovery == api.RecoveryAutomatic }

// Recovering is true from a loss until the session runs again, or its recovery is called off.
func (p *Protection) Recovering() bool {
	return p.LastRecovery != nil && p.LastRecovery.RecoveredAt.IsZero()
}

// CallOffRecovery leaves the session's next start to its owner.
func (p *Protection) CallOffRecovery() {
	if p.Recovering() {
		p.LastRecovery = nil
	}
}

// Protect applies those of every and recovery that are not nil.
func (p *Protection) Protect(every *api.Duration, recovery *api.Recovery) {
	api.Set(&p.CheckpointEvery, every)
	api.Set(&p.Recovery, recovery)
	if p.CheckpointEvery == "" {
		p.RecoveryPointAt = time.Time{}
		p.Mend(api.TroubleRecoveryPointFailed)
	}
	if !p.Automatic() {
		p.Recovery, p.Fences = "", false
		p.CallOffRecovery()
		p.Mend(api.TroubleRecoveryWaiting)
	}
}

// Troubled reports whether RecoveryTrouble has a code.
func (p *Protection) Troubled(code api.TroubleCode) bool {
	return p.RecoveryTrouble != nil && p.RecoveryTrouble.Code == code
}

// Mend removes RecoveryTrouble, if it has that code.
func (p *Protection) Mend(code api.TroubleCode) {
	if p.Troubled(code) {
		p.RecoveryTrouble = nil
	}
}

func (e envelope) isAutomaticSession(key []byte) bool {
	return e.Format == stagedFormat && bytes.HasPrefix(key, []byte(kindSession.prefix())) && bytes.Contains(e.Data, []byte(`"recovery":"automatic"`))
}

// StillLatest holds while a session has had no new checkpoint since a revision, and chosen, which
// may be empty, has not been purged. A record that takes over chosen's data under it needs no pin.
func (c *Catalog) StillLatest(s *Session, chosen string, revision int64) Conditions {
	all := kindCheckpoint.idList(s.Project, term("session", s.ID))
	when := Conditions{clientv3.Compare(clientv3.CreateRevision(all), "<", revision+1).WithPrefix()}
	if chosen != "" {
		when = append(when, clientv3.Compare(clientv3.CreateRevision(c.Checkpoints.Key(s.Project, chosen)), ">", 0))
	}
	return when
}

// DroppedKey holds how many bytes of recovery points have been purged since they were last collected.
const DroppedKey = valuePrefix + "dropped-points"

// AddDropped adds to that count, and returns the sum.
func (c *Catalog) AddDropped(ctx context.Context, size int64) (int64, error) {
	for {
		var sum int64
		revision, err := load(ctx, c.Etcd, DroppedKey, &sum)
		if err != nil || size == 0 {
			return sum, err
		}
		var t txn
		t.require(clientv3.Compare(clientv3.ModRevision(DroppedKey), "=", revision), errRaced)
		t.put(DroppedKey, sum+size)
		if err := t.commit(ctx, c.Etcd); !errors.Is(err, errRaced) {
			return sum + size, err
		}
	}
}
