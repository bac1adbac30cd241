package api

import "time"

const (
	// MinCheckpointEvery is the least interval between a session's recovery points.
	MinCheckpointEvery = 100 * time.Millisecond
	// RecoveryPointsKept is how many of them a session has at most.
	RecoveryPointsKept = 3
)

// Recovery says who starts a session again once its VM or its host is lost.
type Recovery string

// The values of Recovery. Empty means manual.
const (
	RecoveryManual    Recovery = "manual"
	RecoveryAutomatic Recovery = "automatic"
)

// Protection says how a session outlives its VM and its host. A fork does not inherit it.
type Protection struct {
	// CheckpointEvery takes a recovery point that often, unless the workload has done nothing.
	CheckpointEvery Duration `json:"checkpoint_every,omitempty"`
	Recovery        Recovery `json:"recovery,omitempty"`
}

// Validate checks both settings.
func (p Protection) Validate() error {
	var v Validator
	every, err := p.CheckpointEvery.Parse()
	v.Nest("checkpoint_every", err)
	if every > 0 && every < MinCheckpointEvery {
		v.Addf("checkpoint_every", "%q is less than the least interval, which is %s", p.CheckpointEvery, MinCheckpointEvery)
	}
	OneOf(&v, "recovery", p.Recovery, RecoveryManual, RecoveryAutomatic)
	return v.Err()
}

// Loss is what an automatic recovery makes up for.
type Loss string

// The values of Loss.
const (
	// LossHost is a host whose lease ended.
	LossHost Loss = "host_lost"
	// LossReboot is a VM that had gone when hostd started.
	LossReboot Loss = "reboot"
	// LossCrash is a VM, or its pager, that ended while hostd ran.
	LossCrash Loss = "crash"
)

// RecoverySource is what a recovered session carries on from.
type RecoverySource string

// The values of RecoverySource.
const (
	FromCheckpoint RecoverySource = "checkpoint"
	// FromStart is the state in which the lost execution started.
	FromStart RecoverySource = "start"
	// FromDisk boots the disk that the session crashed with.
	FromDisk RecoverySource = "disk"
)

// LastRecovery is a session's latest automatic recovery.
type LastRecovery struct {
	Cause Loss `json:"cause"`
	// HostID is the host that the lost execution was on.
	HostID string `json:"host_id"`
	// NoticedAt is when the loss was recorded. RecoveredAt is not set until the session runs again.
	NoticedAt   time.Time `json:"noticed_at"`
	RecoveredAt time.Time `json:"recovered_at,omitzero"`

	From         RecoverySource `json:"from,omitempty"`
	CheckpointID string         `json:"checkpoint_id,omitempty"`
	// LostMillis is how old that state was at NoticedAt. No more work than that is lost.
	LostMillis int64 `json:"lost_ms"`
	// DiskCheckpointID holds the disk that it crashed with. It is in the trash.
	DiskCheckpointID string `json:"disk_checkpoint_id,omitempty"`
}
