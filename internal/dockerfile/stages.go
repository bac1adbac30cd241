package dockerfile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	platform    = "linux/amd64"
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// planner plans a stage when it is first needed, and so never one that is not.
type planner struct {
	Options
	resolve func(image string) (Config, error)
	// blind is true if resolve does not know the images' variables.
	blind bool

	*document
	global map[string]string
	stages map[int]*Stage
	images map[string]*Stage
	// expanded counts towards maxExpanded, and usedVariable is about the latest instruction.
	expanded     int
	usedVariable bool
}

func (p *planner) plan(text string) (_ *Stage, err error) {
	if p.document, err = parse(text); err != nil {
		return nil, err
	}
	p.Args, p.stages, p.images = api.UnixMap(p.Args), map[int]*Stage{}, map[string]*Stage{}
	p.global = map[string]string{}
	for _, side := range []string{"BUILD", "TARGET"} {
		maps.Copy(p.global, map[string]string{side + "PLATFORM": platform, side + "OS": "linux", side + "ARCH": "amd64", side + "VARIANT": ""})
	}
	for _, i := range p.preamble {
		if err := p.declare(i.parsed.(*instructions.ArgCommand), p.global, nil); err != nil {
			return nil, i.failed(err)
		}
	}
	target := len(p.sections) - 1
	if p.Target != "" {
		target = p.find(p.Target, len(p.sections))
	}
	if target < 0 {
		return nil, fmt.Errorf("the Dockerfile has no stage %.100q: give as target a name that follows AS in a FROM", p.Target)
	}
	return p.stage(target)
}

// elsewhere is an error that names its own line, in another stage.
type elsewhere struct{ error }

func (p *planner) stage(n int) (*Stage, error) {
	if s, planned := p.stages[n]; planned {
		return s, nil
	}
	section := p.sections[n]
	base, err := p.base(n)
	if err != nil {
		return nil, locate(section.from, err)
	}
	s := &Stage{Image: base.Image, Steps: slices.Clone(base.Steps), Config: base.Config, variables: maps.Clone(base.variables)}
	s.Config.Env = maps.Clone(s.Config.Env)
	w := &stageWriter{planner: p, Stage: s, number: n}
	for _, i := range section.body {
		p.usedVariable = false
		err := w.follow(i)
		// The image's own variables may mend what seems wrong without them.
		if _, other := errors.AsType[elsewhere](err); err != nil && (other || !p.blind || !p.usedVariable || !isPulled(s.Image)) {
			return nil, locate(i, err)
		}
	}
	p.stages[n] = s
	return s, nil
}

func locate(i instruction, err error) error {
	if other, ok := errors.AsType[elsewhere](err); ok {
		return other.error
	}
	return i.failed(err)
}

// earlier is stage, for an instruction that needs it.
func (p *planner) earlier(n int) (*Stage, error) {
	s, err := p.stage(n)
	if err != nil {
		return nil, elsewhere{err}
	}
	return s, nil
}

// base returns what the FROM of section n names.
func (p *planner) base(n int) (*Stage, error) {
	expand := p.expander(p.global)
	name, nameErr := expand(p.sections[n].BaseName)
	wanted, platformErr := expand(p.sections[n].Platform)
	if err := errors.Join(nameErr, platformErr); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"", platform, "linux/x86_64", "linux", "amd64"}, strings.ToLower(wanted)) {
		return nil, fmt.Errorf("the platform %.100q is not supported: guests are %s", wanted, platform)
	}
	if found := p.find(name, n); found >= 0 {
		return p.earlier(found)
	}
	s, err := p.image(name)
	if err == nil && s.Config.OnBuild {
		return nil, errors.New("the image has ONBUILD triggers, which are not supported: use one that has none")
	}
	return s, err
}

// source returns what a COPY --from in section n names.
func (p *planner) source(name string, n int) (*Stage, error) {
	found, err := strconv.Atoi(name)
	switch {
	case strings.Contains(name, "$"):
		return nil, errors.New("--from takes no variable: name the image in a FROM of its own, and copy from that stage")
	case err != nil && p.find(name, len(p.sections)) < 0:
		return p.image(name)
	case err != nil:
		found = p.find(name, n)
	}
	if found < 0 || found >= n {
		return nil, fmt.Errorf("--from=%.100s is not an earlier stage", name)
	}
	return p.earlier(found)
}

// image returns a stage with no steps.
func (p *planner) image(name string) (*Stage, error) {
	if s, known := p.images[name]; known {
		return s, nil
	}
	if name == "" {
		return nil, errors.New("the image's name is empty: give its ARG a value, before the first FROM")
	}
	if err := api.ValidateReference(name); err != nil {
		return nil, err
	}
	config, err := p.resolve(name)
	if err != nil {
		return nil, err
	}
	env := map[string]string{"PATH": defaultPath}
	maps.Copy(env, config.Env)
	config.Env = env
	p.images[name] = &Stage{Image: name, Config: config, variables: env}
	return p.images[name], nil
}
