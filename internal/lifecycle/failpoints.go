package lifecycle

// The places where a crash leaves something for the next hostd to finish or undo.
const (
	PointBuildBooted = "build.booted"
	PointBuildStored = "build.stored"

	PointCreateRecorded = "create.recorded"

	PointRestoreEpoch    = "restore.epoch"
	PointRestoreLoaded   = "restore.loaded"
	PointRestoreGreeted  = "restore.greeted"
	PointRestoreRecorded = "restore.recorded"

	PointCaptureFrozen   = "capture.frozen"
	PointCapturePaused   = "capture.paused"
	PointCaptureSealed   = "capture.sealed"
	PointCaptureStored   = "capture.stored"
	PointCaptureRecorded = "capture.recorded"

	PointSuspendBegun    = "suspend.begun"
	PointSuspendRecorded = "suspend.recorded"

	PointRollbackSaved    = "rollback.saved"
	PointRollbackRecorded = "rollback.recorded"

	PointDeleteSaved    = "delete.saved"
	PointDeleteRecorded = "delete.recorded"

	PointSalvageStored   = "salvage.stored"
	PointSalvageRecorded = "salvage.recorded"
)
