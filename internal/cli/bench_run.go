package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// benchBuildVariable makes each build unlike any other, so that none is reused.
const benchBuildVariable = "CAIRN_BENCH_BUILD"

var benchNaming = api.Naming{NamePrefix: "bench-"}

// benchmark times one template, if it has one. It has one session at a time.
type benchmark struct {
	client   *client.Client
	bar      *progressBar
	template *api.Template
	probe    api.Ready
	policy   string
	// untidy says what could not be removed.
	untidy error
}

// benchSample is one timed operation.
type benchSample struct {
	stages    []api.Stage
	readBytes int64
}

func (s *benchSample) add(stage string, took time.Duration) {
	s.stages = append(s.stages, api.Stage{Name: stage, Micros: took.Microseconds()})
}

func (s benchSample) total() (sum time.Duration) {
	for _, stage := range s.stages {
		sum += time.Duration(stage.Micros) * time.Microsecond
	}
	return sum
}

// timedByHostd returns hostd's stages, and one more for the rest of the time that this client waited.
func timedByHostd(stages []api.Stage, waited time.Duration) benchSample {
	s := benchSample{stages: stages}
	s.add("api", max(0, waited-s.total()))
	return s
}

func (b *benchmark) probes() bool { return b.probe.Port != 0 || len(b.probe.Command) > 0 }

func (b *benchmark) run(ctx context.Context, builds, restores int, bare bool) (*benchReport, error) {
	info, err := b.client.Info(ctx)
	if err != nil {
		return nil, err
	}
	report := &benchReport{Version: info.Version, VMM: info.VMM, VMMVersion: info.VMMVersion, Emulated: info.Emulated}
	report.Hardware, _ = b.client.Hardware(ctx) // whatever keeps it from the caller keeps the bare VMM too, which says why
	if b.template != nil {
		if err := b.timeTemplate(ctx, report, builds, restores); err != nil {
			return nil, err
		}
	}
	if bare {
		report.Bare = b.compareWithBare(ctx, info, restores)
	}
	return report, nil
}

func (b *benchmark) timeTemplate(ctx context.Context, report *benchReport, builds, restores int) error {
	var cold, warm, first []benchSample
	b.bar.show("Warming up", 0, 0)
	for i := 0; i <= restores; i++ {
		if i > 0 {
			b.bar.show(fmt.Sprintf("Restore %d of %d", i, restores), 0, 0)
		}
		restored, answered, err := b.restore(ctx, b.template.ID)
		if err != nil {
			return err
		}
		if i > 0 {
			warm, first = append(warm, restored), append(first, answered)
		}
	}
	for i := range builds {
		b.bar.show(fmt.Sprintf("Build %d of %d", i+1, builds), 0, 0)
		created, err := b.create(ctx)
		if err != nil {
			return fmt.Errorf("template %q could not be built again (--builds 0 leaves that out): %w", b.template.Name, err)
		}
		cold = append(cold, created)
	}
	report.TemplateID, report.Template, report.MemoryMiB = b.template.ID, b.template.Name, b.template.MemoryMiB
	report.ColdCreation, report.WarmRestoration = summarize(cold), summarize(warm)
	if b.probes() {
		report.Probe, report.FirstResponse = b.describeProbe(), summarize(first)
	}
	return nil
}

// create builds a copy of the template, and starts a session from it.
func (b *benchmark) create(ctx context.Context) (benchSample, error) {
	began := time.Now()
	building, err := uninterrupted(ctx, func(ctx context.Context) (*api.Template, error) {
		return b.client.CreateTemplate(ctx, api.TemplateCreate{Naming: benchNaming, TemplateSpec: unbuilt(b.template)}, nil)
	})
	if err != nil {
		return benchSample{}, err
	}
	defer b.remove(ctx, "template", building.Meta, b.client.Templates.Delete)
	built, err := b.client.WaitTemplate(ctx, building.ID)
	if err != nil {
		return benchSample{}, err
	}
	created := timedByHostd(built.Stages, time.Since(began))
	if built.ReusedFrom != "" {
		return benchSample{}, fmt.Errorf("hostd reused template %s, so nothing was built", built.ReusedFrom)
	}
	_, answered, err := b.restore(ctx, built.ID)
	return benchSample{append(created.stages, answered.stages...), answered.readBytes}, err
}

// unbuilt returns the template's spec in a form that hostd has never built, and
// that needs no file from this machine.
func unbuilt(t *api.Template) api.TemplateSpec {
	spec := t.TemplateSpec
	spec.ImageArchive, spec.Files, spec.Env = "", map[string]api.File{}, map[string]string{}
	for path, file := range t.Files {
		file.Source = ""
		spec.Files[path] = file
	}
	maps.Copy(spec.Env, t.Env)
	spec.Env[benchBuildVariable] = rand.Text()
	if spec.FromRegistry() && !strings.Contains(spec.Image, "@") {
		spec.Image += "@" + t.ImageDigest // the tag may have moved
	}
	return spec
}

// restore starts a session, and times it until it runs and until it answers.
func (b *benchmark) restore(ctx context.Context, templateID string) (restored, answered benchSample, _ error) {
	create := api.SessionCreate{
		Naming: benchNaming, TemplateID: templateID, PolicyID: &b.policy,
		// Even if this program is killed, the session goes in the end.
		Limits: api.Limits{TTL: api.Duration((time.Hour + b.probe.Timeout.Value()).String()), OnDestroy: api.OnDestroyPurge},
	}
	began := time.Now()
	s, err := uninterrupted(ctx, func(ctx context.Context) (*api.Session, error) { return b.client.Sessions.Create(ctx, create) })
	if err != nil {
		return restored, answered, err
	}
	defer b.remove(ctx, "session", s.Meta, b.client.Sessions.Purge)
	if _, err := b.client.WaitSession(ctx, s.ID); err != nil {
		return restored, answered, err
	}
	running := time.Since(began)
	// What was read by now can be asked for only now, so the asking is left out of the time.
	before, err := b.client.SessionStats(ctx, s.ID)
	if err != nil {
		return restored, answered, err
	}
	restored = timedByHostd(before.Stages, running)
	restored.readBytes = before.MemoryReadBytes + before.DiskReadBytes
	answered.add("restore", running)
	if b.probes() {
		asked := time.Now()
		if err := b.awaitAnswer(ctx, s.ID); err != nil {
			return restored, answered, err
		}
		answered.add("response", time.Since(asked))
	}
	after, err := b.client.SessionStats(ctx, s.ID)
	if err == nil {
		answered.readBytes = after.MemoryReadBytes + after.DiskReadBytes
	}
	return restored, answered, err
}

// uninterrupted lets a create finish after Ctrl-C, or its ID would be lost.
func uninterrupted[T any](ctx context.Context, create func(context.Context) (*T, error)) (*T, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return create(ctx)
}

// remove works after Ctrl-C, and gives up at another.
func (b *benchmark) remove(ctx context.Context, kind string, object api.Meta, remove func(context.Context, string) error) {
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	if ctx.Err() != nil {
		b.bar.show("Removing "+object.Name, 0, 0)
		var stop func()
		tidying, stop = signal.NotifyContext(tidying, os.Interrupt, syscall.SIGTERM)
		defer stop()
	}
	if err := remove(tidying, object.ID); err != nil && !api.HasCode(err, api.CodeNotFound) {
		b.untidy = errors.Join(b.untidy, fmt.Errorf("%s %q may be left, so run `cairn %[1]s delete %[2]s`: %w", kind, object.Name, err))
	}
}

func (b *benchmark) describeProbe() string {
	switch {
	case b.probe.Port == 0:
		return strings.Join(b.probe.Command, " ")
	case b.probe.Path == "":
		return fmt.Sprint("a connection to port ", b.probe.Port)
	}
	return fmt.Sprintf("GET %s on port %d", b.probe.Path, b.probe.Port)
}

// awaitAnswer asks again after a failure, since on_restore may restart the application.
func (b *benchmark) awaitAnswer(ctx context.Context, session string) error {
	ctx, cancel := context.WithTimeout(ctx, b.probe.Timeout.Value())
	defer cancel()
	var last error
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(pause*5/4, 100*time.Millisecond) {
		err := b.ask(ctx, session)
		if err == nil || api.HasCode(err, api.CodeCannotRun) {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		time.Sleep(pause)
	}
	return fmt.Errorf("a session of template %q gave no good answer to %s in %s: %w", b.template.Name, b.describeProbe(), b.probe.Timeout, last)
}

func (b *benchmark) ask(ctx context.Context, session string) error {
	if b.probe.Port == 0 {
		code, err := b.client.Run(ctx, session, api.CommandCreate{Command: b.probe.Command}, client.Stdio{})
		if err == nil && code != 0 {
			err = fmt.Errorf("it exited with code %d", code)
		}
		return err
	}
	if b.probe.Path == "" {
		conn, err := b.client.Connect(ctx, session, uint16(b.probe.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	status, err := b.client.Fetch(ctx, session, uint16(b.probe.Port), b.probe.Path, io.Discard)
	if err == nil && status >= http.StatusBadRequest {
		err = fmt.Errorf("it answered %d", status)
	}
	return err
}
