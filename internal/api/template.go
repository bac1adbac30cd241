package api

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// ImageBuiltin is a small BusyBox system that needs no registry.
const ImageBuiltin = "builtin"

// Defaults and limits of a template.
const (
	DefaultVCPUs     = 1
	DefaultMemoryMiB = 1024
	DefaultDiskMiB   = 10240

	MaxVCPUs     = 32
	MinMemoryMiB = 128
	MaxMemoryMiB = 1 << 20
	MinDiskMiB   = 64
	MaxDiskMiB   = 1 << 20

	// MaxInlineBytes bounds the content of all of a template's files together,
	// since it is kept in the template's record. Uploads do not count.
	MaxInlineBytes = 256 << 10

	DefaultReadyTimeout Duration = "2m"
	DefaultBuildTimeout Duration = "1h"
)

// TemplateState is how far a template's build has come.
type TemplateState string

// The states of a template. Building is a passing state.
const (
	TemplateBuilding TemplateState = "building"
	TemplateReady    TemplateState = "ready"
	TemplateFailed   TemplateState = "failed"
)

// TemplateSpec is everything that goes into a build.
type TemplateSpec struct {
	// Image is ImageBuiltin or an OCI reference. It is empty if ImageArchiveSHA256
	// names an upload: a root filesystem tar, an OCI layout or a `docker save` file.
	Image              string `json:"image,omitempty"`
	ImageArchiveSHA256 string `json:"image_archive_sha256,omitempty"`
	// ImageArchive is where the client found that upload. hostd only remembers it.
	ImageArchive string `json:"image_archive,omitempty"`
	// DockerfileSHA256 names an uploaded Dockerfile, to build instead of an image.
	// ContextSHA256 names a plain tar of what it copies, if it copies anything.
	DockerfileSHA256 string `json:"dockerfile_sha256,omitempty"`
	ContextSHA256    string `json:"context_sha256,omitempty"`
	// Dockerfile and Context are where the client found those. hostd only remembers them.
	Dockerfile string            `json:"dockerfile,omitempty"`
	Context    string            `json:"context,omitempty"`
	BuildArgs  map[string]string `json:"build_args,omitempty"`
	// Target is the Dockerfile's stage to build. Empty means the last.
	Target string `json:"target,omitempty"`
	// BuildPolicyID says what the build may reach, and gives sessions nothing.
	BuildPolicyID string `json:"build_policy_id,omitempty"`
	// BuildTimeout ends a build that takes longer. Empty means DefaultBuildTimeout.
	BuildTimeout Duration `json:"build_timeout,omitempty"`

	VCPUs     int               `json:"vcpus,omitempty"`
	MemoryMiB int               `json:"memory_mib,omitempty"`
	DiskMiB   int               `json:"disk_mib,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	// Files is keyed by absolute path in the guest.
	Files map[string]File `json:"files,omitempty"`
	// Setup is shell commands, run in order once the files are in place.
	Setup []string `json:"setup,omitempty"`
	// Start is the workload, which runs on in every session.
	Start []string `json:"start,omitempty"`
	// StartFromImage makes the workload the image's ENTRYPOINT, followed by Start or else its CMD.
	StartFromImage bool   `json:"start_from_image,omitempty"`
	Ready          *Ready `json:"ready,omitempty"`
	// OnRestore runs after each restore, before the gateway opens.
	OnRestore []string `json:"on_restore,omitempty"`
}

// File is given either as Content, or as the SHA256 of an upload.
type File struct {
	Content *string `json:"content,omitempty"`
	SHA256  string  `json:"sha256,omitempty"`
	// Source is where the client found the upload. hostd only remembers it.
	Source string `json:"source,omitempty"`
	// Mode is octal, and "0644" if empty.
	Mode string `json:"mode,omitempty"`
}

// Ready says when the workload can be captured: when Command exits with 0, or
// when Port accepts a connection and, if Path is set, answers a GET below 400.
type Ready struct {
	Command []string `json:"command,omitempty"`
	Port    int      `json:"port,omitempty"`
	Path    string   `json:"path,omitempty"`
	Timeout Duration `json:"timeout,omitempty"`
}

// Template is a snapshot built from an image. Its sizes are always filled in.
type Template struct {
	Meta
	TemplateSpec
	// Shared lets every project read it, and start sessions from it.
	Shared      bool          `json:"shared"`
	State       TemplateState `json:"state"`
	Error       *Problem      `json:"error,omitempty"`
	Digest      string        `json:"digest,omitempty"`
	ImageDigest string        `json:"image_digest,omitempty"`
	// BuildMillis is the cold creation time: from the request to the snapshot.
	BuildMillis int64 `json:"build_ms,omitempty"`
	// Stages is where that time went.
	Stages []Stage `json:"stages,omitempty"`
	// Progress is set only while it builds.
	Progress *BuildProgress `json:"progress,omitempty"`
	// ReusedFrom is the template whose identical build it took, if any.
	ReusedFrom string `json:"reused_from,omitempty"`
	// CachedSteps is how many of its Dockerfile's steps did not have to run.
	CachedSteps int `json:"cached_steps,omitempty"`
	// Warm is how many VMs the cluster keeps restored and frozen for it, and WarmReady how many wait now.
	Warm      int `json:"warm"`
	WarmReady int `json:"warm_ready"`
}

// TemplateCreate starts a build.
type TemplateCreate struct {
	Naming
	TemplateSpec
	Shared       bool          `json:"shared,omitempty"`
	Warm         int           `json:"warm,omitempty"`
	RegistryAuth *RegistryAuth `json:"registry_auth,omitempty"`
	// RegistryAuths is for a Dockerfile's images, each under the reference that names it there.
	RegistryAuths map[string]RegistryAuth `json:"registry_auths,omitempty"`
}

// TemplateUpdate changes what needs no new build.
type TemplateUpdate struct {
	MetaUpdate
	Shared *bool `json:"shared,omitempty"`
	Warm   *int  `json:"warm,omitempty"`
	// BuildPolicyID cannot change while the build runs. "" means none.
	BuildPolicyID *string `json:"build_policy_id,omitempty"`
	// BuildTimeout is only remembered: it does not change a build that has begun.
	BuildTimeout *Duration `json:"build_timeout,omitempty"`
}

// Upload is a file that hostd holds for templates to use.
type Upload struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// WithDefaults fills in the sizes that are not set.
func (s TemplateSpec) WithDefaults() TemplateSpec {
	s.VCPUs = cmp.Or(s.VCPUs, DefaultVCPUs)
	s.MemoryMiB = cmp.Or(s.MemoryMiB, DefaultMemoryMiB)
	s.DiskMiB = cmp.Or(s.DiskMiB, DefaultDiskMiB)
	return s
}

// Permissions returns the file's mode bits as chmod takes them.
func (f File) Permissions() (uint32, error) {
	mode, err := strconv.ParseUint(cmp.Or(f.Mode, "0644"), 8, 12)
	if err != nil {
		return 0, fmt.Errorf(`%q is not an octal mode such as "0755"`, f.Mode)
	}
	return uint32(mode), nil
}

// Validate checks the request.
func (c TemplateCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	v.Nest("", c.TemplateSpec.Validate())
	v.warm(c.Warm)
	return v.Err()
}

// Validate checks the fields that are set.
func (u TemplateUpdate) Validate() error {
	var v Validator
	v.Nest("", u.MetaUpdate.Validate())
	v.Nest("build_timeout", deref(u.BuildTimeout).Validate())
	v.warm(deref(u.Warm))
	return v.Err()
}

// Validate checks all that can be known without a host.
func (s TemplateSpec) Validate() error {
	var v Validator
	s = s.WithDefaults()
	v.image(s)
	v.dockerfile(s)
	v.Nest("build_timeout", s.BuildTimeout.Validate())
	v.between("vcpus", s.VCPUs, 1, MaxVCPUs)
	v.between("memory_mib", s.MemoryMiB, MinMemoryMiB, MaxMemoryMiB)
	v.between("disk_mib", s.DiskMiB, MinDiskMiB, MaxDiskMiB)
	v.env("env", s.Env)
	v.files(s.Files)
	for i, step := range s.Setup {
		v.argv(Index("setup", i), []string{step})
	}
	v.argv("start", s.Start)
	v.argv("on_restore", s.OnRestore)
	if s.Ready != nil {
		v.Nest("ready", s.Ready.Validate())
	}
	return v.Err()
}

// Validate checks that r is one kind of check.
func (r Ready) Validate() error {
	var v Validator
	if (len(r.Command) == 0) == (r.Port == 0) {
		v.Addf("", "give either command or port")
	}
	v.argv("command", r.Command)
	if r.Port != 0 {
		v.between("port", r.Port, 1, 65535)
	}
	if r.Path != "" && (r.Port == 0 || !strings.HasPrefix(r.Path, "/")) {
		v.Addf("path", `needs a port, and must start with "/"`)
	}
	v.Nest("timeout", r.Timeout.Validate())
	return v.Err()
}

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// IsSHA256 reports whether s is a SHA-256 in lower-case hexadecimal.
func IsSHA256(s string) bool { return sha256Pattern.MatchString(s) }

func (v *Validator) files(files map[string]File) {
	inline := 0
	for name, f := range Sorted(files) {
		at := Key("files", name)
		if !path.IsAbs(name) || !fs.ValidPath(name[1:]) || strings.ContainsRune(name, 0) {
			v.Addf(at, `the path must be absolute, with no "..", "//" or trailing slash`)
		}
		switch {
		case (f.Content == nil) == (f.SHA256 == ""):
			v.Addf(at, "give either content or an uploaded source")
		case f.Content == nil && !IsSHA256(f.SHA256):
			v.Addf(at+".sha256", "%q is not a SHA-256", f.SHA256)
		}
		_, err := f.Permissions()
		v.Nest(at+".mode", err)
		inline += len(deref(f.Content))
	}
	if inline > MaxInlineBytes {
		v.Addf("files", "holds %d bytes of content, and the limit is %d: use source for large files", inline, MaxInlineBytes)
	}
}

func (v *Validator) between(path string, n, low, high int) {
	if n < low || n > high {
		v.Addf(path, "%d is not between %d and %d", n, low, high)
	}
}
