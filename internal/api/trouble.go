package api

import "time"

// TroubleCode names a kind of Trouble. The codes are stable.
type TroubleCode string

// The troubles of a guest that does not answer, from the outside in.
const (
	TroublePagerHung      TroubleCode = "pager_hung"
	TroubleStorageStalled TroubleCode = "storage_stalled"
	TroubleVMMHung        TroubleCode = "vmm_hung"
	TroubleKernelPanicked TroubleCode = "kernel_panicked"
	TroubleKernelHung     TroubleCode = "kernel_hung"
	TroubleAgentHung      TroubleCode = "agent_hung"
)

// The troubles that a guest reports of itself.
const (
	TroubleMemoryFull       TroubleCode = "memory_full"
	TroubleDiskFull         TroubleCode = "disk_full"
	TroubleTooManyProcesses TroubleCode = "too_many_processes"
)

// The troubles of a session that is less safe than its settings ask.
const (
	TroubleRecoveryPointFailed TroubleCode = "recovery_point_failed"
	TroubleRecoveryWaiting     TroubleCode = "recovery_waiting"
)

// Trouble is one thing that is wrong with a running session.
type Trouble struct {
	Code TroubleCode `json:"code"`
	// Detail says what is wrong, and the way out.
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
}
