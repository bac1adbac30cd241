package api

import (
	"log/slog"
	"regexp"
	"strings"
)

// RegistryAuth is what Docker keeps for a registry: a password with its user,
// or one of the tokens. hostd holds it for one build, and never stores it.
type RegistryAuth struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identity_token,omitempty"`
	RegistryToken string `json:"registry_token,omitempty"`
}

// String keeps the credentials out of formatted text.
func (RegistryAuth) String() string { return "[credentials]" }

// LogValue keeps the credentials out of logs.
func (a RegistryAuth) LogValue() slog.Value { return slog.StringValue(a.String()) }

// BuildStage is a part of a template's build.
type BuildStage string

// The stages, in order. A build skips those that it has no work for.
const (
	StageResolving  BuildStage = "resolving"
	StageUnpacking  BuildStage = "unpacking"
	StageFormatting BuildStage = "formatting"
	StageBooting    BuildStage = "booting"
	StageFiles      BuildStage = "files"
	StageSetup      BuildStage = "setup"
	StageStarting   BuildStage = "starting"
	StageCapturing  BuildStage = "capturing"
)

// BuildProgress is what a build is doing. It may be a second old.
type BuildProgress struct {
	Stage BuildStage `json:"stage"`
	// Bytes of TotalBytes of the image have been read, while unpacking.
	Bytes      int64 `json:"bytes,omitempty"`
	TotalBytes int64 `json:"total_bytes,omitempty"`
	// Step, of Steps, is the file or the setup command under way, counted from 1.
	Step  int `json:"step,omitempty"`
	Steps int `json:"steps,omitempty"`
}

// FromRegistry reports whether the image has to be pulled.
func (s TemplateSpec) FromRegistry() bool { return s.Image != "" && s.Image != ImageBuiltin }

// referencePattern is [HOST[:PORT]/]NAME[:TAG][@DIGEST].
var referencePattern = regexp.MustCompile(`^((\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$`)

func (v *Validator) image(s TemplateSpec) {
	archive := s.ImageArchive != "" || s.ImageArchiveSHA256 != ""
	switch {
	case (s.Image == "") != archive:
		v.Addf("image", "give either image or image_archive")
	case archive && !IsSHA256(s.ImageArchiveSHA256):
		v.Addf("image_archive_sha256", "must be the SHA-256 of an upload")
	case archive:
	case strings.Contains(s.Image, "@") && !strings.Contains(s.Image, "@sha256:"):
		// It is not quoted, since it may hold a password.
		v.Addf("image", `can have "@" only before a sha256 digest: for credentials, run docker login`)
	case strings.HasSuffix(s.Image, ".tar") || strings.HasSuffix(s.Image, ".tar.gz") || strings.ContainsAny(s.Image[:1], "./~"):
		v.Addf("image", "%q looks like a file: give that as image_archive", s.Image)
	case len(s.Image) > 512 || !referencePattern.MatchString(s.Image):
		v.Addf("image", `%.200q is neither %q nor a reference such as "registry.example.com/team/name:tag"`, s.Image, ImageBuiltin)
	}
}
