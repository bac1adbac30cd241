package dockerfile

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxSettings bounds what each step, and every snapshot's record, will carry.
const maxSettings = 128 << 10

// stageWriter adds instructions to a stage.
type stageWriter struct {
	*planner
	*Stage
	number int
	// hasCmd is true once this stage, and not its base, has a CMD.
	hasCmd bool
}

func (w *stageWriter) follow(i instruction) (err error) {
	if err := i.checkFlags(); err != nil {
		return err
	}
	step, expand := &Step{Line: i.StartLine, Text: i.Original}, w.expander(w.variables)
	switch c := i.parsed.(type) {
	case *instructions.ArgCommand:
		err = w.declare(c, w.variables, w.global)
	case *instructions.EnvCommand:
		err = w.setEnv(c)
	case *instructions.UserCommand:
		w.Config.User, err = expand(c.User)
	case *instructions.ShellCommand:
		w.Config.Shell = c.Shell
	case *instructions.CmdCommand:
		w.Config.Cmd, w.hasCmd = w.command(c.ShellDependantCmdLine), true
	case *instructions.EntrypointCommand:
		w.Config.Entrypoint = w.command(c.ShellDependantCmdLine)
		if !w.hasCmd {
			w.Config.Cmd = nil
		}
	case *instructions.WorkdirCommand:
		step.MakeDir, err = w.changeDir(c)
	case *instructions.RunCommand:
		step.Run, err = w.run(c.ShellDependantCmdLine)
		if err == nil {
			step.Run.Caches, err = w.caches(c)
		}
	case *instructions.CopyCommand:
		step.Copy, err = w.copy(c, false)
	case *instructions.AddCommand:
		step.Copy, err = w.copy(&instructions.CopyCommand{SourcesAndDest: c.SourcesAndDest, Chown: c.Chown, Chmod: c.Chmod}, true)
	case *instructions.LabelCommand, *instructions.MaintainerCommand, *instructions.ExposeCommand,
		*instructions.VolumeCommand, *instructions.StopSignalCommand, *instructions.HealthCheckCommand:
	default:
		err = fmt.Errorf("%s is not supported: write its instruction in the stage that needs it", strings.ToUpper(i.Value))
	}
	if err != nil {
		return err
	}
	if err := w.checkSettings(); err != nil {
		return err
	}
	if step.Run != nil || step.Copy != nil || step.MakeDir != nil {
		w.Steps = append(w.Steps, step)
	}
	if from := step.Source(); from != nil {
		from.Readers = append(from.Readers, step)
	}
	return nil
}

func (w *stageWriter) checkSettings() error {
	c := w.Config
	size := len(c.User) + len(c.Dir) + len(strings.Join(slices.Concat(c.Entrypoint, c.Cmd, c.Shell), " "))
	for name, value := range w.variables {
		size += len(name) + max(len(value), len(c.Env[name]))
	}
	if size > maxSettings {
		return fmt.Errorf("the stage's variables and other settings pass the limit of %d KiB: keep large values in files", maxSettings>>10)
	}
	return nil
}

// setEnv expands every pair before it sets one.
func (w *stageWriter) setEnv(c *instructions.EnvCommand) error {
	if err := c.Expand(w.expander(w.variables)); err != nil {
		return err
	}
	for _, pair := range c.Env {
		if pair.Key == "" || strings.Contains(pair.Key, "=") {
			return fmt.Errorf("%.100q cannot be a variable's name", pair.Key)
		}
		w.Config.Env[pair.Key], w.variables[pair.Key] = pair.Value, pair.Value
	}
	return nil
}

func (w *stageWriter) changeDir(c *instructions.WorkdirCommand) (*MakeDir, error) {
	if err := c.Expand(w.expander(w.variables)); err != nil {
		return nil, err
	}
	w.Config.Dir = w.absolute(c.Path)
	return &MakeDir{w.Config.Dir, w.Config.User}, nil
}

func (w *stageWriter) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/", w.Config.Dir, name)
}

func (w *stageWriter) command(c instructions.ShellDependantCmdLine) []string {
	if !c.PrependShell {
		return c.CmdLine
	}
	shell := w.Config.Shell
	if len(shell) == 0 {
		shell = []string{"/bin/sh", "-c"}
	}
	return append(slices.Clone(shell), strings.Join(c.CmdLine, " "))
}

func (w *stageWriter) run(c instructions.ShellDependantCmdLine) (*Run, error) {
	if len(c.CmdLine) == 0 {
		return nil, errors.New("it has no command")
	}
	r := &Run{Env: maps.Clone(w.variables), User: w.Config.User, Dir: w.Config.Dir}
	if len(c.Files) == 1 && parser.MustParseHeredoc(c.CmdLine[0]) != nil {
		script := c.Files[0].Data
		if c.Files[0].Chomp {
			script = parser.ChompHeredocContent(script)
		}
		c.CmdLine = []string{script}
		if strings.HasPrefix(script, "#!") {
			r.Script, c.CmdLine, c.PrependShell = script, []string{ScriptPath}, false
		}
	} else {
		// The shell reads these heredocs itself.
		for _, file := range c.Files {
			c.CmdLine = []string{c.CmdLine[0] + "\n" + file.Data + file.Name}
		}
	}
	r.Command = w.command(c)
	return r, api.CommandCreate{Command: r.Command}.Validate()
}
