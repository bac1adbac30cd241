package build

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/step"
)

// runSteps runs steps in one VM, and caches its disk after each.
func (d *dockerBuild) runSteps(ctx context.Context, e *execution.VM, steps []*dockerfile.Step) (err error) {
	for _, s := range steps {
		planned := d.steps[s]
		planned.ran = true
		d.progress.set(catalog.BuildProgress{Stage: api.StageDockerfile, Step: planned.number, Steps: len(d.steps)})
		switch {
		case s.Run != nil:
			err = d.runCommand(ctx, e, s)
		case s.Copy != nil:
			err = d.copyFiles(ctx, e, s)
		default:
			err = makeDirs(ctx, e, s.String(), *s.MakeDir)
		}
		if err != nil {
			return err
		}
		if _, err := d.save(ctx, planned.key, e.SaveDisk); err != nil {
			return fmt.Errorf("store the result of %s: %w", s, err)
		}
	}
	return nil
}

func guestStep(operation string, args ...string) api.CommandCreate {
	return api.CommandCreate{Command: append([]string{guest.Program, "step", operation}, args...)}
}

func makeDirs(ctx context.Context, e *execution.VM, what string, dirs ...dockerfile.MakeDir) error {
	for _, dir := range dirs {
		if dir.Path == "" {
			continue
		}
		if err := e.Run(ctx, what, guestStep(step.MakeDir, dir.Path, dir.User)); err != nil {
			return err
		}
	}
	return nil
}

func (d *dockerBuild) runCommand(ctx context.Context, e *execution.VM, s *dockerfile.Step) error {
	placeholders, err := d.Gateway.CommandEnv(ctx, gateway.BuildSession(&d.t))
	if err != nil {
		return err
	}
	if d.t.BuildPolicyID != "" {
		if err := d.trust(ctx, e); err != nil {
			return err
		}
	}
	// As in Docker, a working directory that an earlier step removed is made again.
	if err := makeDirs(ctx, e, s.String(), append([]dockerfile.MakeDir{{Path: s.Run.Dir}}, s.Run.Caches...)...); err != nil {
		return err
	}
	if s.Run.Script != "" {
		if err := e.Agent.WriteFile(ctx, dockerfile.ScriptPath, 0o755, strings.NewReader(s.Run.Script)); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	create := api.CommandCreate{Command: s.Run.Command, Env: maps.Clone(s.Run.Env), User: s.Run.User, Dir: s.Run.Dir}
	maps.Copy(create.Env, placeholders)
	if err := e.Run(ctx, s.String(), create); err != nil {
		return err
	}
	return e.Run(ctx, fmt.Sprintf("ending what %s left running", s), guestStep(step.Settle))
}

func (d *dockerBuild) copyFiles(ctx context.Context, e *execution.VM, s *dockerfile.Step) error {
	to, err := json.Marshal(s.Copy.To)
	if err != nil {
		return err
	}
	create := guestStep(step.Place, string(to))
	if s.Source() != nil {
		return e.Pipe(ctx, s.String(), create, d.Store.Reader(ctx, d.bundles[d.steps[s].input]), nil)
	}
	packed := produce(func(w io.Writer) error { return bundle.Pack(w, d.context, s.Copy.Sources, s.Copy.Inline) })
	defer packed.Close()
	return e.Pipe(ctx, s.String(), create, packed, nil)
}
