package catalog

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Template is the record of a template.
type Template struct {
	Meta
	Stored
	TemplateSpec
	Shared      bool              `json:"shared"`
	State       api.TemplateState `json:"state"`
	Error       *Problem          `json:"error,omitempty"`
	Digest      string            `json:"digest,omitempty"`
	ImageDigest string            `json:"image_digest,omitempty"`
	BuildMillis int64             `json:"build_ms,omitempty"`
	Stages      []Stage           `json:"stages,omitempty"`
	Progress    *BuildProgress    `json:"progress,omitempty"`
	ReusedFrom  string            `json:"reused_from,omitempty"`
	CachedSteps int               `json:"cached_steps,omitempty"`
	Pooling

	// HostID is the host that builds or built it.
	HostID   string             `json:"host_id"`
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

// TemplateSpec is everything that goes into a build.
type TemplateSpec struct {
	Image              string            `json:"image,omitempty"`
	ImageArchiveSHA256 string            `json:"image_archive_sha256,omitempty"`
	ImageArchive       string            `json:"image_archive,omitempty"`
	DockerfileSHA256   string            `json:"dockerfile_sha256,omitempty"`
	ContextSHA256      string            `json:"context_sha256,omitempty"`
	Dockerfile         string            `json:"dockerfile,omitempty"`
	Context            string            `json:"context,omitempty"`
	BuildArgs          map[string]string `json:"build_args,omitempty"`
	Target             string            `json:"target,omitempty"`
	BuildPolicyID      string            `json:"build_policy_id,omitempty"`
	BuildTimeout       api.Duration      `json:"build_timeout,omitempty"`

	VCPUs          int               `json:"vcpus,omitempty"`
	MemoryMiB      int               `json:"memory_mib,omitempty"`
	DiskMiB        int               `json:"disk_mib,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
	Files          map[string]File   `json:"files,omitempty"`
	Setup          []string          `json:"setup,omitempty"`
	Start          []string          `json:"start,omitempty"`
	StartFromImage bool              `json:"start_from_image,omitempty"`
	Ready          *Ready            `json:"ready,omitempty"`
	OnRestore      []string          `json:"on_restore,omitempty"`
}

// File is one of a template's files.
type File struct {
	Content *string `json:"content,omitempty"`
	SHA256  string  `json:"sha256,omitempty"`
	Source  string  `json:"source,omitempty"`
	Mode    string  `json:"mode,omitempty"`
}

// Ready says when a workload can be captured.
type Ready struct {
	Command []string     `json:"command,omitempty"`
	Port    int          `json:"port,omitempty"`
	Path    string       `json:"path,omitempty"`
	Timeout api.Duration `json:"timeout,omitempty"`
}

// Stage is the time that one step of a build took.
type Stage struct {
	Name   string `json:"name"`
	Micros int64  `json:"us"`
}

// BuildProgress is what a build is doing.
type BuildProgress struct {
	Stage      api.BuildStage `json:"stage"`
	Bytes      int64          `json:"bytes,omitempty"`
	TotalBytes int64          `json:"total_bytes,omitempty"`
	Step       int            `json:"step,omitempty"`
	Steps      int            `json:"steps,omitempty"`
}

// View returns what the API shows of the template.
func (t *Template) View() api.Template {
	return api.Template{
		Meta: t.view(), TemplateSpec: t.Spec(), Shared: t.Shared, State: t.State, Error: t.Error.View(),
		Digest: t.Digest, ImageDigest: t.ImageDigest, BuildMillis: t.BuildMillis, ReusedFrom: t.ReusedFrom, CachedSteps: t.CachedSteps,
		Stages:   each(t.Stages, func(s Stage) api.Stage { return api.Stage(s) }),
		Progress: (*api.BuildProgress)(t.Progress),
		Warm:     t.Warm, WarmReady: t.WarmReady,
	}
}

// Spec undoes SpecOf.
func (s TemplateSpec) Spec() api.TemplateSpec {
	return api.TemplateSpec{
		Image: s.Image, ImageArchiveSHA256: s.ImageArchiveSHA256, ImageArchive: s.ImageArchive,
		DockerfileSHA256: s.DockerfileSHA256, ContextSHA256: s.ContextSHA256, Dockerfile: s.Dockerfile, Context: s.Context,
		BuildArgs: s.BuildArgs, Target: s.Target, StartFromImage: s.StartFromImage,
		BuildPolicyID: s.BuildPolicyID, BuildTimeout: s.BuildTimeout, VCPUs: s.VCPUs, MemoryMiB: s.MemoryMiB, DiskMiB: s.DiskMiB,
		Env: s.Env, Setup: s.Setup, Start: s.Start, Ready: (*api.Ready)(s.Ready), OnRestore: s.OnRestore,
		Files: eachValue(s.Files, func(f File) api.File { return api.File(f) }),
	}
}

// SpecOf returns a spec as it is stored.
func SpecOf(s api.TemplateSpec) TemplateSpec {
	return TemplateSpec{
		Image: s.Image, ImageArchiveSHA256: s.ImageArchiveSHA256, ImageArchive: s.ImageArchive,
		DockerfileSHA256: s.DockerfileSHA256, ContextSHA256: s.ContextSHA256, Dockerfile: s.Dockerfile, Context: s.Context,
		BuildArgs: s.BuildArgs, Target: s.Target, StartFromImage: s.StartFromImage,
		BuildPolicyID: s.BuildPolicyID, BuildTimeout: s.BuildTimeout, VCPUs: s.VCPUs, MemoryMiB: s.MemoryMiB, DiskMiB: s.DiskMiB,
		Env: s.Env, Setup: s.Setup, Start: s.Start, Ready: (*Ready)(s.Ready), OnRestore: s.OnRestore,
		Files: eachValue(s.Files, func(f api.File) File { return File(f) }),
	}
}

// StagesOf returns a build's stages as they are stored.
func StagesOf(stages []api.Stage) []Stage {
	return each(stages, func(s api.Stage) Stage { return Stage(s) })
}
