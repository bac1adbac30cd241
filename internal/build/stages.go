package build

import (
	"context"
	"errors"
	"io"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/step"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

func (d *dockerBuild) boot(ctx context.Context) (e *execution.VM, err error) {
	e, d.left, err = d.bootStage(ctx, d.target)
	return e, err
}

func (d *dockerBuild) complete(ctx context.Context, e *execution.VM) error {
	if err := d.runSteps(ctx, e, d.left); err != nil {
		return err
	}
	for _, planned := range d.steps {
		if !planned.ran {
			d.t.CachedSteps++
		}
	}
	return makeDirs(ctx, e, "making the working directory", dockerfile.MakeDir{Path: d.target.Config.Dir})
}

// bootStage boots the latest of a stage's disks that is cached, and returns the
// steps that are left. What those copy from other stages is made first, so that
// a build has one VM at a time.
func (d *dockerBuild) bootStage(ctx context.Context, s *dockerfile.Stage) (*execution.VM, []*dockerfile.Step, error) {
	disk, left, err := d.skipCached(ctx, store.Image{}, s.Steps)
	if err != nil {
		return nil, nil, err
	}
	for _, reader := range left {
		if err := d.provide(ctx, reader); err != nil {
			return nil, nil, err
		}
	}
	// Another stage may just have run the steps that it shares with this one.
	if disk, left, err = d.skipCached(ctx, disk, left); err != nil {
		return nil, nil, err
	}
	config := rootfs.Config(d.target.Config) // only the target's VM has a workload
	if len(left) == len(s.Steps) {
		e, err := d.bootImage(ctx, d.images[s.Image], &config)
		return e, left, err
	}
	e, err := d.bootDisk(ctx, disk, config)
	return e, left, err
}

// provide gets what a step copies from another stage, and builds that if it must.
func (d *dockerBuild) provide(building context.Context, reader *dockerfile.Step) error {
	from := reader.Source()
	if from == nil {
		return nil
	}
	if found, err := d.findBundle(building, reader); found || err != nil {
		return err
	}
	e, left, err := d.bootStage(building, from)
	if err != nil {
		return err
	}
	ctx, cancel := tasks.Until(building, e.Context())
	defer cancel()
	err = d.withEgress(ctx, e, func() error { return d.runSteps(ctx, e, left) })
	for _, reader := range from.Readers {
		if err == nil {
			err = d.export(ctx, e, reader)
		}
	}
	if err != nil {
		return execution.Discard(d.Tasks.Context(), e, err)
	}
	execution.Stop(e, nil)
	return nil
}

// export stores the bundle that a step takes from the stage that e has finished.
func (d *dockerBuild) export(ctx context.Context, e *execution.VM, reader *dockerfile.Step) (err error) {
	if found, err := d.findBundle(ctx, reader); found || err != nil {
		return err
	}
	key := d.steps[reader].input
	d.bundles[key], err = d.save(ctx, key, func(ctx context.Context) (store.Image, error) {
		packed := produce(func(w io.Writer) error {
			// A sparse file, or several sources, can make more than the disk holds.
			limited := &limitedWriter{w, 2 * int64(d.t.DiskMiB) << 20}
			return e.Pipe(ctx, reader.String(), guestStep(step.Pack, reader.Copy.Sources...), nil, limited)
		})
		defer packed.Close()
		return d.Store.Put(ctx, packed)
	})
	return err
}

// produce returns what write writes, and then its error.
func produce(write func(io.Writer) error) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(write(writer)) }()
	return reader
}

type limitedWriter struct {
	to   io.Writer
	left int64
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	w.left -= int64(len(p))
	if w.left < 0 {
		return 0, errors.New("its sources hold more than twice the disk: copy less, or raise disk_mib")
	}
	return w.to.Write(p)
}
