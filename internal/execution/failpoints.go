package execution

// The places where a crash leaves something for the next hostd to finish or undo.
const (
	PointRestoreLoaded = "restore.loaded"

	PointCaptureFrozen = "capture.frozen"
	PointCapturePaused = "capture.paused"
	PointCaptureSealed = "capture.sealed"
	PointCaptureStored = "capture.stored"
)
