package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// metaPackages name a small, recent kernel. The first that apt knows is used.
var metaPackages = []string{
	"linux-image-6.12-cloud-amd64",  // Debian 12
	"linux-image-cloud-amd64",       // later Debian
	"linux-image-virtual-hwe-22.04", // Ubuntu 22.04; later releases lead it to their own
	"linux-image-virtual",           // Ubuntu
	"linux-image-generic",
}

// apt runs the machine's apt in a directory of its own.
type apt struct {
	dir     string
	options []string
}

// downloadKernel downloads the kernel's packages into dir, and returns their paths.
func downloadKernel(ctx context.Context, dir string, progress io.Writer) ([]string, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return nil, errors.New("this machine has no apt: name a kernel with --kernel and --kernel-modules")
	}
	a := apt{dir: dir}
	if debs, err := a.download(ctx, progress); err == nil || ctx.Err() != nil {
		return debs, err
	}
	// A fresh machine has no package lists, and old ones name kernels that are
	// gone. A private copy needs no lock and leaves the machine's as they were.
	fmt.Fprintln(progress, "Fetching apt's package lists")
	lists := filepath.Join(dir, "lists")
	if err := os.MkdirAll(filepath.Join(lists, "partial"), 0o755); err != nil {
		return nil, err
	}
	a.options = []string{"-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache::pkgcache=" + filepath.Join(dir, "pkgcache.bin"), "-o", "Dir::Cache::srcpkgcache="}
	// One broken source fails the update, though the others may be enough.
	_, updateErr := a.run(ctx, "apt-get", "update", "--error-on=any")
	debs, err := a.download(ctx, progress)
	if err != nil {
		return nil, errors.Join(err, updateErr)
	}
	return debs, nil
}

func (a apt) download(ctx context.Context, progress io.Writer) ([]string, error) {
	for _, meta := range metaPackages {
		packages, err := a.follow(ctx, meta, nil)
		if err != nil {
			continue
		}
		fmt.Fprintf(progress, "Downloading the guest kernel, to unpack and not to install: %s\n", strings.Join(packages, ", "))
		debs, err := os.MkdirTemp(a.dir, "debs")
		if err != nil {
			return nil, err
		}
		a.dir = debs
		if _, err := a.run(ctx, "apt-get", append([]string{"download"}, packages...)...); err != nil {
			return nil, err
		}
		return glob(debs, "*.deb"), nil
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("apt offers none of %s: check its sources, or name a kernel with --kernel and --kernel-modules", strings.Join(metaPackages, ", "))
}

// follow adds pkg to found, with the parts of a kernel that it depends on.
func (a apt) follow(ctx context.Context, pkg string, found []string) ([]string, error) {
	if slices.Contains(found, pkg) {
		return found, nil
	}
	record, err := a.run(ctx, "apt-cache", "show", "--no-all-versions", pkg)
	if err != nil {
		return nil, err
	}
	if len(record) == 0 {
		return nil, fmt.Errorf("apt has no version of %s", pkg)
	}
	found = append(found, pkg)
	for _, part := range kernelParts(string(record)) {
		if found, err = a.follow(ctx, part, found); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// kernelParts picks from a package's record the dependencies that hold a kernel
// or its common modules.
func kernelParts(record string) []string {
	var parts []string
	for line := range strings.Lines(record) {
		list, ok := strings.CutPrefix(line, "Depends:")
		if !ok {
			continue
		}
		for dependency := range strings.SplitSeq(list, ",") {
			name, _, _ := strings.Cut(strings.TrimSpace(dependency), " ")
			is := func(kind string) bool { return strings.HasPrefix(name, "linux-"+kind+"-") }
			if is("image") || is("binary") || is("modules") && !is("modules-extra") {
				parts = append(parts, name)
			}
		}
	}
	return parts
}

func (a apt) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, slices.Concat(a.options, args)...)
	cmd.Dir = a.dir
	return output(cmd)
}

// glob returns the paths in dir that match a valid pattern. Unlike with
// filepath.Glob, dir may have any name.
func glob(dir, pattern string) []string {
	found, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, name := range found {
		found[i] = filepath.Join(dir, name)
	}
	return found
}
