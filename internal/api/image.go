package api

import (
	"errors"
	"fmt"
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
	StageDockerfile BuildStage = "dockerfile"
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
	// Step, of Steps, is the Dockerfile's step, the file or the setup command under way, counted from 1.
	Step  int `json:"step,omitempty"`
	Steps int `json:"steps,omitempty"`
}

// FromRegistry reports whether the image has to be pulled.
func (s TemplateSpec) FromRegistry() bool { return s.Image != "" && s.Image != ImageBuiltin }

// referencePattern is [HOST[:PORT]/]NAME[:TAG][@DIGEST].
var referencePattern = regexp.MustCompile(`^((\w[\w.-]*|\[[0-9a-fA-F:]+\])(:\d+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?$`)

// FromDockerfile reports whether a Dockerfile makes the image.
func (s TemplateSpec) FromDockerfile() bool {
	return s.Dockerfile+s.DockerfileSHA256+s.Context+s.ContextSHA256 != ""
}

// ValidateReference checks the name of an image.
func ValidateReference(image string) error {
	switch {
	case strings.Contains(image, "@") && !strings.Contains(image, "@sha256:"):
		// It is not quoted, since it may hold a password.
		return errors.New(`can have "@" only before a sha256 digest: for credentials, run docker login`)
	case len(image) > 512 || !referencePattern.MatchString(image):
		return fmt.Errorf(`%.200q is neither %q nor a reference such as "registry.example.com/team/name:tag"`, image, ImageBuiltin)
	}
	return nil
}

func (v *Validator) image(s TemplateSpec) {
	archive := s.ImageArchive != "" || s.ImageArchiveSHA256 != ""
	switch {
	case s.FromDockerfile() && (s.Image != "" || archive):
		v.Addf("dockerfile", "takes the place of image and image_archive: name the image in its FROM")
	case s.FromDockerfile():
	case (s.Image == "") != archive:
		v.Addf("image", "give either image or image_archive, or else dockerfile")
	case archive && !IsSHA256(s.ImageArchiveSHA256):
		v.Addf("image_archive_sha256", "must be the SHA-256 of an upload")
	case archive:
	case s.Image == ImageBuiltin && s.StartFromImage:
		v.Addf("start_from_image", "the builtin image has no ENTRYPOINT or CMD: give start alone")
	case !strings.Contains(s.Image, "@") && (strings.HasSuffix(s.Image, ".tar") || strings.HasSuffix(s.Image, ".tar.gz") || strings.ContainsAny(s.Image[:1], "./~")):
		v.Addf("image", "%q looks like a file: give that as image_archive", s.Image)
	default:
		v.Nest("image", ValidateReference(s.Image))
	}
}

func (v *Validator) dockerfile(s TemplateSpec) {
	if !s.FromDockerfile() {
		if len(s.BuildArgs) > 0 {
			v.Addf("build_args", "needs a dockerfile")
		}
		if s.Target != "" {
			v.Addf("target", "needs a dockerfile")
		}
		return
	}
	if !IsSHA256(s.DockerfileSHA256) {
		v.Addf("dockerfile_sha256", "must be the SHA-256 of an upload")
	}
	if s.Context+s.ContextSHA256 != "" && !IsSHA256(s.ContextSHA256) {
		v.Addf("context_sha256", "must be the SHA-256 of an upload")
	}
	v.env("build_args", s.BuildArgs)
}
