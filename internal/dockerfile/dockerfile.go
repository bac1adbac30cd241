// Package dockerfile turns a Dockerfile into the steps that build it. It does no
// I/O, so clients use it too, to refuse a Dockerfile before they send anything.
package dockerfile

import (
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
)

// Scratch is the image with no files.
const Scratch = "scratch"

// Options are what a build is given beside its Dockerfile.
type Options struct {
	Args map[string]string
	// Target names the stage to build. Empty means the last.
	Target string
}

// Config is how an image wants its programs to be run.
type Config struct {
	User                   string
	Dir                    string
	Env                    map[string]string
	Entrypoint, Cmd, Shell []string
	// OnBuild is true if the image has ONBUILD triggers.
	OnBuild bool
}

// A Stage is an image and all the steps that follow it. One that is built FROM
// another begins with the very same steps.
type Stage struct {
	// Image is a registry's reference, api.ImageBuiltin or Scratch.
	Image  string
	Steps  []*Step
	Config Config
	// Readers are the steps that copy from it.
	Readers []*Step

	// variables has both ARG's and ENV's.
	variables map[string]string
}

// A Step changes the disk. Its JSON is all that it asks for, however that was spelt.
type Step struct {
	Line int    `json:"-"`
	Text string `json:"-"`
	// One of these is set.
	Run     *Run
	Copy    *Copy
	MakeDir *MakeDir
}

// String names the step in an error.
func (s *Step) String() string { return place(s.Line, s.Text) }

func place(line int, text string) string {
	return fmt.Sprintf("Dockerfile line %d (%.80q)", line, text)
}

// Source returns the stage that the step copies from, or nil.
func (s *Step) Source() *Stage {
	if s.Copy == nil {
		return nil
	}
	return s.Copy.From
}

// ScriptPath is where a Run's Script must be put. It is in memory, not on the disk.
const ScriptPath = "/dev/pipes/script"

// Run is a RUN.
type Run struct {
	Command   []string
	Env       map[string]string
	User, Dir string
	// Script is a heredoc that names its own interpreter.
	Script string
	// Caches are the targets of its cache mounts, which are plain directories here.
	Caches []MakeDir
}

// Copy is a COPY or an ADD.
type Copy struct {
	// From is nil for the context.
	From    *Stage `json:"-"`
	Sources []string
	Inline  []bundle.File
	To      bundle.Destination
}

// MakeDir is a directory to make if it is missing, as for WORKDIR.
type MakeDir struct{ Path, User string }

// Plan returns the target stage, which leads to each stage that it needs. It
// calls resolve once for each image that those use. An error names its line.
func Plan(text string, o Options, resolve func(image string) (Config, error)) (*Stage, error) {
	return (&planner{Options: o, resolve: resolve}).plan(text)
}

// Check finds the faults that need no image to be seen, and returns the images
// that a build would pull.
func Check(text string, o Options) (pulled []string, _ error) {
	p := &planner{Options: o, blind: true, resolve: func(image string) (Config, error) {
		if isPulled(image) {
			pulled = append(pulled, image)
		}
		return Config{}, nil
	}}
	_, err := p.plan(text)
	return pulled, err
}

func isPulled(image string) bool { return !slices.Contains([]string{Scratch, api.ImageBuiltin}, image) }
