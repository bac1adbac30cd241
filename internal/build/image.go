package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// slowestCopy is the rate, in bytes a second, that copying an image to a VM's disk must reach.
const slowestCopy = 2 << 20

// imageSource unpacks an image whose digest is known. It is nil for the builtin one.
type imageSource func(context.Context, rootfs.Options) (*rootfs.Tree, error)

// resolve fixes the template's image, and notes its digest.
func (b *build) resolve(ctx context.Context, auth *api.RegistryAuth) (imageSource, error) {
	switch {
	case b.t.Image == api.ImageBuiltin:
		return nil, nil // canBuild has its digest
	case b.t.Spec().FromRegistry():
		remote, err := rootfs.Resolve(ctx, b.t.Image, (*rootfs.Credentials)(auth), b.dialRegistry)
		if err != nil {
			return nil, b.imageFailed(err)
		}
		b.t.ImageDigest = remote.Digest
		return remote.Unpack, nil
	}
	b.t.ImageDigest = "sha256:" + b.t.ImageArchiveSHA256
	return func(ctx context.Context, o rootfs.Options) (*rootfs.Tree, error) {
		archive, err := b.openUpload(ctx, b.t.ImageArchiveSHA256)
		if err != nil {
			return nil, err
		}
		return rootfs.FromArchive(ctx, archive, archive.Size(), o)
	}, nil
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

func (b *build) imageFailed(err error) error {
	what := fmt.Sprintf("image %q", b.t.Image)
	if b.t.Image == "" {
		what = fmt.Sprintf("image_archive %q", cmp.Or(b.t.ImageArchive, b.t.ImageArchiveSHA256))
	}
	if errors.Is(err, upstream.ErrPrivate) {
		return api.Errorf(api.CodeForbidden, "%s leads to a loopback or private address: an operator must allow its range with hostd's --allow-private-egress", what)
	}
	return api.Errorf(api.CodeInvalid, "%s: %v", what, err)
}

// boot starts a VM on the image. Its unpacked files are gone when boot returns.
func (b *build) boot(ctx context.Context, source imageSource) (*execution.VM, error) {
	l := execution.Launch{Snapshot: blank(b.t.Spec()), Identity: api.Identity{Name: b.t.Name}}
	rootBytes := l.Snapshot.Disk.Size
	l.Snapshot.Disk = store.Zero(rootBytes + guest.ModulesBytes)
	format := image.FormatBuiltin
	if source != nil {
		b.progress.enter(api.StageUnpacking)
		tree, err := source(ctx, rootfs.Options{Staging: b.Staging, DiskBytes: rootBytes, Progress: func(done, total int64) {
			b.progress.set(catalog.BuildProgress{Stage: api.StageUnpacking, Bytes: done, TotalBytes: total})
		}})
		if err != nil {
			return nil, b.imageFailed(err)
		}
		defer func() { b.Tasks.Report("remove an unpacked image", b.t.ID, tree.Remove()) }()
		workload := &l.Snapshot.Workload
		workload.User, workload.Dir, workload.Env = tree.User, tree.Dir, map[string]string{}
		maps.Copy(workload.Env, tree.Env)
		maps.Copy(workload.Env, b.t.Env)
		b.progress.enter(api.StageFormatting)
		if err := tree.Format(ctx); err != nil {
			return nil, b.imageFailed(err)
		}
		format, l.FormatTime = tree.CopyTo, time.Duration(tree.Bytes()/slowestCopy)*time.Second
	}
	l.Format = func(ctx context.Context, disk string) error {
		if err := format(ctx, disk); err != nil {
			return b.imageFailed(err)
		}
		b.progress.enter(api.StageBooting)
		return nil
	}
	return b.Executions.Boot(ctx, l)
}
