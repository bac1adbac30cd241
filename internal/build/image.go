package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// slowestCopy is the rate, in bytes a second, that copying an image to a VM's disk must reach.
const slowestCopy = 2 << 20

// A baseImage is an image whose digest is known.
type baseImage struct {
	// what names it in an error.
	what, digest string
	// One of these is set: format for an image that the host makes itself.
	unpack func(context.Context, rootfs.Options) (*rootfs.Tree, error)
	format func(ctx context.Context, disk string) error
}

// plainImage is the origin of a template that has no Dockerfile.
type plainImage struct {
	*build
	base *baseImage
}

func (p plainImage) boot(ctx context.Context) (*execution.VM, error) {
	return p.bootImage(ctx, p.base, nil)
}

func (plainImage) complete(context.Context, *execution.VM) error { return nil }

// resolve fixes the template's image, and notes its digest.
func (b *build) resolve(ctx context.Context, auth *api.RegistryAuth) (plainImage, error) {
	base := &baseImage{what: fmt.Sprintf("image %q", b.t.Image)}
	switch {
	case b.t.Image == api.ImageBuiltin:
		base.format = image.FormatBuiltin // canBuild has its digest
	case b.t.Spec().FromRegistry():
		remote, err := rootfs.Resolve(ctx, b.t.Image, (*rootfs.Credentials)(auth), b.dialRegistry)
		if err != nil {
			return plainImage{}, base.failed(err)
		}
		b.t.ImageDigest, base.unpack = remote.Digest, remote.Unpack
	default:
		b.t.ImageDigest = "sha256:" + b.t.ImageArchiveSHA256
		base.what = fmt.Sprintf("image_archive %q", cmp.Or(b.t.ImageArchive, b.t.ImageArchiveSHA256))
		base.unpack = func(ctx context.Context, o rootfs.Options) (*rootfs.Tree, error) {
			archive, err := b.openUpload(ctx, b.t.ImageArchiveSHA256)
			if err != nil {
				return nil, err
			}
			return rootfs.FromArchive(ctx, archive, archive.Size(), o)
		}
	}
	return plainImage{b, base}, nil
}

// dialRegistry gives a pull the reach that a policy could give a guest, and no more.
func (b *Builder) dialRegistry(ctx context.Context, _, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	return (&upstream.Dialer{AllowPrivate: b.AllowPrivate}).Connect(ctx, upstream.Target{Host: host, Port: uint16(port)})
}

func (i *baseImage) failed(err error) error {
	if errors.Is(err, upstream.ErrPrivate) {
		return api.Errorf(api.CodeForbidden, "%s leads to a loopback or private address: an operator must allow its range with hostd's --allow-private-egress", i.what)
	}
	return api.Errorf(api.CodeInvalid, "%s: %v", i.what, err)
}

// workload puts the template's settings over the image's.
func (b *build) workload(config rootfs.Config) (snapshot.Workload, error) {
	w := snapshot.Workload{User: config.User, Dir: config.Dir, Env: map[string]string{}, Start: b.t.Start, OnRestore: b.t.OnRestore}
	maps.Copy(w.Env, config.Env)
	maps.Copy(w.Env, b.t.Env)
	if !b.t.StartFromImage {
		return w, nil
	}
	if len(w.Start) == 0 {
		w.Start = config.Cmd
	}
	w.Start = slices.Concat(config.Entrypoint, w.Start)
	// `ENTRYPOINT [""]` takes a base image's away.
	if len(w.Start) > 0 && w.Start[0] == "" {
		w.Start = w.Start[1:]
	}
	if len(w.Start) == 0 {
		return w, api.Errorf(api.CodeInvalid, "start_from_image: the image has no ENTRYPOINT or CMD, or they are over 32 KiB: give start")
	}
	return w, nil
}

func (b *build) launch(disk store.Image, config rootfs.Config) (l execution.Launch, err error) {
	l = execution.Launch{Snapshot: blank(b.t.Spec()), Identity: api.Identity{Name: b.t.Name}}
	l.Snapshot.Disk = disk
	l.Snapshot.Workload, err = b.workload(config)
	return l, err
}

// bootDisk starts a VM on a disk that an earlier build left.
func (b *build) bootDisk(ctx context.Context, disk store.Image, config rootfs.Config) (*execution.VM, error) {
	l, err := b.launch(disk, config)
	if err != nil {
		return nil, err
	}
	b.progress.enter(api.StageBooting)
	return b.Executions.Boot(ctx, l)
}

// bootImage starts a VM on an image, with the image's own settings if config is
// nil. Its unpacked files are gone when it returns.
func (b *build) bootImage(ctx context.Context, base *baseImage, config *rootfs.Config) (*execution.VM, error) {
	rootBytes, format, formatTime := int64(b.t.DiskMiB)<<20, base.format, time.Duration(0)
	if base.unpack != nil {
		b.progress.enter(api.StageUnpacking)
		tree, err := base.unpack(ctx, rootfs.Options{Staging: b.Staging, DiskBytes: rootBytes, Progress: func(done, total int64) {
			b.progress.set(catalog.BuildProgress{Stage: api.StageUnpacking, Bytes: done, TotalBytes: total})
		}})
		if err != nil {
			return nil, base.failed(err)
		}
		defer func() { b.Tasks.Report("remove an unpacked image", b.t.ID, tree.Remove()) }()
		b.progress.enter(api.StageFormatting)
		if err := tree.Format(ctx); err != nil {
			return nil, base.failed(err)
		}
		config, format, formatTime = cmp.Or(config, &tree.Config), tree.CopyTo, time.Duration(tree.Bytes()/slowestCopy)*time.Second
	}
	l, err := b.launch(store.Zero(rootBytes+guest.ModulesBytes), *cmp.Or(config, &rootfs.Config{}))
	if err != nil {
		return nil, err
	}
	l.FormatTime = formatTime
	l.Format = func(ctx context.Context, disk string) error {
		if err := format(ctx, disk); err != nil {
			return base.failed(err)
		}
		b.progress.enter(api.StageBooting)
		return nil
	}
	return b.Executions.Boot(ctx, l)
}
