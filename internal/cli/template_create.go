package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const buildPoll = 250 * time.Millisecond

// templateFlags are the settings that a request does not take as they are typed.
type templateFlags struct {
	env, labels, files, buildArgs []string
	ready                         api.Ready
	readyCommand, onRestore       string
}

func (a *app) templateCreate() *cobra.Command {
	var create api.TemplateCreate
	var typed templateFlags
	cmd := &cobra.Command{
		Use:   "create NAME --image IMAGE|--archive PATH|--dockerfile PATH [-- START...]",
		Short: "Build a template from an image or a Dockerfile",
		Long: "Build a template from an image or a Dockerfile. What follows -- is the workload, which is already running in every session.\n\n" +
			"A private registry's credentials come from docker login. After Ctrl-C, the build is stopped and removed.",
		Example: `  cairn template create base --image builtin --memory 256
  cairn template create agent --context . --build-policy packages --start-from-image
  cairn template create web --archive rootfs.tar.gz --file /srv/index.html=index.html \
    --ready-port 8000 -- python3 -m http.server --directory /srv`,
	}
	flags := cmd.Flags()
	flags.StringVar(&create.Image, "image", "", "an OCI `REFERENCE`, or builtin")
	flags.StringVar(&create.ImageArchive, "archive", "", "the `PATH` of a root filesystem tar, an OCI layout or a docker save file")
	flags.StringVar(&create.Dockerfile, "dockerfile", "", "the `PATH` of a Dockerfile to build (default Dockerfile in --context)")
	flags.StringVar(&create.Context, "context", "", "the `DIRECTORY` that COPY and ADD read (default that of --dockerfile)")
	flags.StringArrayVar(&typed.buildArgs, "build-arg", nil, "a value for an ARG, as `KEY=VALUE` (repeatable)")
	flags.StringVar(&create.Target, "target", "", "the Dockerfile's `STAGE` to build (default the last)")
	flags.BoolVar(&create.StartFromImage, "start-from-image", false, "run the image's ENTRYPOINT and CMD as the workload; START replaces CMD")
	flags.IntVar(&create.VCPUs, "vcpus", api.DefaultVCPUs, "virtual CPUs")
	flags.IntVar(&create.MemoryMiB, "memory", api.DefaultMemoryMiB, "memory, in `MIB`")
	flags.IntVar(&create.DiskMiB, "disk", api.DefaultDiskMiB, "the size of the sparse disk, in `MIB`")
	flags.StringArrayVar(&create.Setup, "setup", nil, "a shell `COMMAND` to run as root (repeatable)")
	flags.StringVar(&create.BuildPolicyID, "build-policy", "", "the `POLICY` that says what the build may reach (default nothing)")
	flags.StringVar((*string)(&create.BuildTimeout), "build-timeout", "", "end the build after this `DURATION` (default "+string(api.DefaultBuildTimeout)+")")
	flags.BoolVar(&create.Shared, "shared", false, "let every project start sessions from it")
	flags.IntVar(&create.Warm, "warm", 0, warmUsage)
	flags.StringArrayVar(&typed.env, "env", nil, "an environment variable, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&typed.labels, "label", nil, "a label, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&typed.files, "file", nil, "a file to copy in, as `GUEST-PATH=LOCAL-PATH` (repeatable)")
	flags.IntVar(&typed.ready.Port, "ready-port", 0, "wait until this `PORT` accepts a connection")
	flags.StringVar(&typed.ready.Path, "ready-path", "", "with --ready-port, wait until a GET of this `PATH` succeeds")
	flags.StringVar(&typed.readyCommand, "ready-command", "", "wait until this shell `COMMAND` succeeds")
	flags.StringVar((*string)(&typed.ready.Timeout), "ready-timeout", "", "the `DURATION` to wait (default "+string(api.DefaultReadyTimeout)+")")
	flags.StringVar(&typed.onRestore, "on-restore", "", "a shell `COMMAND` to run after each restore")
	return a.command(cmd, 1, many, func(ctx context.Context, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == 0 || dash != 1 && len(args) > 1 {
			return usageError(cmd, "give one name, and put the workload after --")
		}
		if given := []bool{create.Image != "", create.ImageArchive != "", create.FromDockerfile()}; len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
			return usageError(cmd, "give either --image or --archive, or else --dockerfile or --context")
		}
		create.Name, create.Start = args[0], args[1:]
		if err := errors.Join(api.ValidateName(create.Name), typed.apply(&create)); err != nil {
			return err
		}
		t, err := a.buildTemplate(ctx, create)
		if err != nil {
			return err
		}
		if t.ReusedFrom != "" {
			return a.report(t, "Template %s (%s) is ready. It reuses the identical build of %s.", t.Name, t.ID, t.ReusedFrom)
		}
		var cached string
		if t.CachedSteps > 0 {
			cached = fmt.Sprintf(" Cached steps: %d.", t.CachedSteps)
		}
		return a.report(t, "Template %s (%s) is ready. The build took %.1f s.%s", t.Name, t.ID, float64(t.BuildMillis)/1000, cached)
	})
}

func (f templateFlags) apply(create *api.TemplateCreate) error {
	shell := func(script string) []string {
		if script == "" {
			return nil
		}
		return []string{"/bin/sh", "-c", script}
	}
	create.OnRestore, f.ready.Command = shell(f.onRestore), shell(f.readyCommand)
	if f.ready.Port != 0 || cmp.Or(f.readyCommand, f.ready.Path, string(f.ready.Timeout)) != "" {
		create.Ready = &f.ready
	}
	var errs [4]error
	var sources map[string]string
	create.Env, errs[0] = pairs("env", f.env)
	create.Labels, errs[1] = pairs("label", f.labels)
	sources, errs[2] = pairs("file", f.files)
	create.BuildArgs, errs[3] = pairs("build-arg", f.buildArgs)
	create.Files = map[string]api.File{}
	for path, source := range sources {
		file := api.File{Source: source}
		if info, err := os.Stat(source); err == nil && runtime.GOOS != "windows" && info.Mode()&0o100 != 0 {
			file.Mode = "0755"
		}
		create.Files[path] = file
	}
	return errors.Join(errs[:]...)
}

func (a *app) buildTemplate(ctx context.Context, create api.TemplateCreate) (*api.Template, error) {
	bar := a.progressBar()
	defer bar.clear()
	t, err := a.client.CreateTemplate(ctx, create, func(path string, sent, size int64) { bar.show("uploading "+path, sent, size) })
	if err != nil {
		return nil, err
	}
	id := t.ID
	for err == nil && t.State == api.TemplateBuilding {
		if p := t.Progress; p != nil && p.Steps > 0 {
			bar.show(fmt.Sprintf("%s %d of %d", p.Stage, p.Step, p.Steps), 0, 0)
		} else if p != nil {
			bar.show(string(p.Stage), p.Bytes, p.TotalBytes)
		}
		time.Sleep(buildPoll)
		t, err = a.client.Templates.Get(ctx, id)
	}
	if ctx.Err() != nil {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return nil, errors.Join(errors.New("the build was interrupted"), a.client.Templates.Delete(leaving, id))
	}
	if err != nil {
		return nil, err
	}
	return a.client.WaitTemplate(ctx, id) // it has ended, and this reports a failure
}
