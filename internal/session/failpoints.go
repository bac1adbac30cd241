package session

// The places where a crash leaves something for the next hostd to finish or undo.
const (
	PointCreateRecorded = "create.recorded"

	PointRestoreEpoch    = "restore.epoch"
	PointRestoreGreeted  = "restore.greeted"
	PointRestoreRecorded = "restore.recorded"

	PointCaptureRecorded = "capture.recorded"

	PointForkHeld     = "fork.held"
	PointForkCaptured = "fork.captured"
	PointForkStored   = "fork.stored"

	PointSuspendBegun    = "suspend.begun"
	PointSuspendRecorded = "suspend.recorded"

	PointRollbackSaved    = "rollback.saved"
	PointRollbackRecorded = "rollback.recorded"

	PointDeleteSaved    = "delete.saved"
	PointDeleteRecorded = "delete.recorded"

	PointSalvageStored   = "salvage.stored"
	PointSalvageRecorded = "salvage.recorded"
)
