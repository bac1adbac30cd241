package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// InstallModules puts k's modules on a VM's disk, after the root filesystem,
// in place of any other kernel's. A disk with no room for them is left alone.
func (k Kernel) InstallModules(ctx context.Context, disk string) error {
	to, err := os.OpenFile(disk, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer to.Close()
	info, err := to.Stat()
	if err != nil {
		return err
	}
	offset := guest.RootBytes(info.Size())
	if offset == info.Size() {
		return nil
	}
	if k.Modules == "" {
		return errors.Join(writeChanges(to, offset, bytes.NewReader(make([]byte, mib))), to.Close())
	}
	packed, err := k.PackModules(ctx)
	if err != nil {
		return err
	}
	from, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := errors.Join(writeChanges(to, offset, from), to.Close()); err != nil {
		return fmt.Errorf("copy the guest kernel's modules to the disk: %w", err)
	}
	return nil
}

// writeChanges copies whole MiB, and passes over those that are there already,
// as all are when a crashed session boots the same kernel again.
func writeChanges(to *os.File, offset int64, from io.Reader) error {
	for want, have := make([]byte, mib), make([]byte, mib); ; offset += mib {
		_, err := io.ReadFull(from, want)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = to.ReadAt(have, offset)
		}
		if err == nil && !bytes.Equal(have, want) {
			_, err = to.WriteAt(want, offset)
		}
		if err != nil {
			return err
		}
	}
}

// ModulesDigest identifies the content of k.Modules. It is empty for a kernel with none.
func (k Kernel) ModulesDigest() (string, error) {
	if k.Modules == "" {
		return "", nil
	}
	digest := sha256.New()
	err := eachFile(k.Modules, func(name string, data []byte) error {
		_, err := fmt.Fprintf(digest, "%q %d\n%s", name, len(data), data)
		return err
	})
	return fmt.Sprintf("%x", digest.Sum(nil)[:16]), err
}

// PackModules returns an ext4 filesystem of k.Modules, with the indexes that
// modprobe reads. It is made once, and kept in k.Packed.
func (k Kernel) PackModules(ctx context.Context) (path string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("pack the guest kernel's modules from %s: %w", k.Modules, err)
		}
	}()
	digest, err := k.ModulesDigest()
	if err != nil {
		return "", err
	}
	const name = "modules.ext4"
	dir := filepath.Join(k.Packed, digest)
	path = filepath.Join(dir, name)
	made := func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
	return path, asset.Ensure(ctx, dir, made, func(dest, scratch string) error {
		return packModules(ctx, k.Modules, scratch, filepath.Join(dest, name))
	})
}

func packModules(ctx context.Context, modules, scratch, packed string) error {
	depmod, err := FindDepmod()
	if err != nil {
		return err
	}
	// The indexes hold relative paths, so the release that depmod is told does not matter.
	const release = "0.0"
	contents := Contents{Root: filepath.Join(scratch, "lib", "modules", release)}
	// Newer builds of depmod look under usr.
	if err := errors.Join(os.MkdirAll(contents.Root, 0o755), os.Symlink(".", filepath.Join(scratch, "usr"))); err != nil {
		return err
	}
	if err := eachFile(modules, func(name string, data []byte) error {
		contents.Files, contents.Bytes = contents.Files+1, contents.Bytes+int64(len(data))
		path := filepath.Join(contents.Root, name)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
	}); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, depmod, "--basedir", scratch, "--config", os.DevNull, release)); err != nil {
		return err
	}
	// Every user in a guest reads these, whatever hostd's umask.
	if _, err := output(exec.CommandContext(ctx, "chmod", "-R", "a+rX", contents.Root)); err != nil {
		return err
	}
	// Each file's last block, the indexes and the filesystem's tables take the rest.
	size := (contents.Bytes*9/8 + contents.Files*4096 + 2*ext4Overhead) / mib * mib
	if size > guest.ModulesBytes {
		return fmt.Errorf("they take %d MiB, and a guest has room for %d: name fewer with --kernel-modules", size/mib, guest.ModulesBytes/mib)
	}
	if err := errors.Join(asset.WriteFile(packed, nil, 0o644), os.Truncate(packed, size)); err != nil {
		return err
	}
	return contents.Format(ctx, packed)
}

// eachFile visits the regular files under dir, in order. Links there lead to
// the kernel's source, which is of no use to a guest.
func eachFile(dir string, visit func(name string, data []byte) error) error {
	files := os.DirFS(dir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return visit(name, data)
	})
}
