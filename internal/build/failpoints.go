package build

// The places where a crash leaves something for the next hostd to undo.
const (
	PointBuildBooted = "build.booted"
	PointBuildStored = "build.stored"
)
