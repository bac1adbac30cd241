package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// FetchKernel puts the distribution's kernel where KernelIn(dir) and
// BzImageIn(dir) say. It downloads the package with the machine's own apt and
// unpacks it, installing nothing. A good kernel is left alone, silently, and a
// damaged one is replaced. Any number of callers may run at once.
func FetchKernel(ctx context.Context, dir string, progress io.Writer) error {
	good := func() bool {
		_, err := os.Stat(BzImageIn(dir))
		return err == nil && KernelIn(dir).Check() == nil
	}
	err := asset.Ensure(ctx, filepath.Join(dir, kernelDir), good, func(dest, scratch string) error {
		debs, err := downloadKernel(ctx, scratch, progress)
		if err != nil {
			return err
		}
		return unpackKernel(ctx, debs, filepath.Join(scratch, "tree"), dest)
	})
	if err != nil {
		return fmt.Errorf("fetch the guest kernel into %s: %w", dir, err)
	}
	return nil
}

// unpackKernel unpacks the packages in tree, and takes the kernel from there to dest.
func unpackKernel(ctx context.Context, debs []string, tree, dest string) error {
	for _, deb := range debs {
		if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "--extract", deb, tree)); err != nil {
			return err
		}
	}
	bzImage, err := findOne(tree, "boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz")
	if err != nil {
		return err
	}
	modules, err := findOne(tree, "usr/lib/modules/*/kernel", "lib/modules/*/kernel")
	if err != nil {
		return err
	}
	compressed, err := os.ReadFile(bzImage)
	if err != nil {
		return err
	}
	plain, err := extractELF(ctx, compressed)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(bzImage), err)
	}
	k := kernelAt(dest)
	if err := errors.Join(
		asset.WriteFile(k.Path, plain, 0o644),
		asset.WriteFile(filepath.Join(dest, bzImageName), compressed, 0o644),
		os.Rename(filepath.Dir(modules), k.Modules),
	); err != nil {
		return err
	}
	return k.Check()
}

// findOne returns the first path in dir that one of the patterns matches.
func findOne(dir string, patterns ...string) (string, error) {
	for _, pattern := range patterns {
		if found := glob(dir, pattern); len(found) > 0 {
			return found[0], nil
		}
	}
	return "", fmt.Errorf("the kernel's packages hold no %s", strings.Join(patterns, " or "))
}
