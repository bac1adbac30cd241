package rootfs

import (
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	// maxDocument bounds a manifest or a configuration, which is read whole.
	maxDocument = 8 * mib
	// maxConfig bounds the settings that every snapshot's record will carry.
	maxConfig = 64 << 10
)

var guestPlatform = v1.Platform{OS: "linux", Architecture: "amd64"}

// layered is a container image, wherever it is kept.
type layered struct {
	config *v1.ConfigFile
	layers []layer
}

type layer struct {
	size int64
	open func() (io.ReadCloser, error)
}

// runs reports whether a guest can run p. Some tools leave it out.
func runs(p *v1.Platform) bool {
	return p == nil || (p.OS == "" || p.OS == guestPlatform.OS) && (p.Architecture == "" || p.Architecture == guestPlatform.Architecture)
}

func wrongPlatform(found ...string) error {
	return fmt.Errorf("it is for the architecture %.200q, and guests are x86-64: build or pull it with --platform %s", strings.Join(found, ", "), guestPlatform)
}

func (l *layered) unpack(t *unpacked, o Options) (err error) {
	if platform := l.config.Platform(); !runs(platform) {
		return wrongPlatform(platform.String())
	}
	diffIDs := l.config.RootFS.DiffIDs
	if len(diffIDs) != len(l.layers) {
		return fmt.Errorf("it is not a container image: it has %d layers, and its configuration lists %d", len(l.layers), len(diffIDs))
	}
	if t.Config, err = settings(l.config.Config); err != nil {
		return err
	}
	t.Contents.Root = filepath.Join(filesInJail, "root")
	u, err := newUnpacker(t.Contents.Root, o.DiskBytes)
	if err != nil {
		return err
	}
	progress := o.meter(0)
	for _, layer := range l.layers {
		progress.total += layer.size
	}
	for i, layer := range l.layers {
		content, err := layer.open()
		if err == nil {
			err = u.unpackLayer(progress.reader(content), diffIDs[i].String())
			content.Close()
		}
		if err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(l.layers), err)
		}
	}
	// Container runtimes make a working directory that no layer holds.
	dir, err := securejoin.SecureJoin(u.root, t.Config.Dir)
	if err == nil {
		err = u.makeDirs(dir)
	}
	if err != nil {
		return fmt.Errorf("its working directory: %w", err)
	}
	return nil
}

func settings(from v1.Config) (Config, error) {
	if all := from.User + from.WorkingDir + strings.Join(from.Env, ""); len(all) > maxConfig || strings.ContainsRune(all, 0) {
		return Config{}, fmt.Errorf("its user, environment and working directory hold a NUL, or more than %d KiB", maxConfig>>10)
	}
	config := Config{User: from.User, Env: map[string]string{}, OnBuild: len(from.OnBuild) > 0}
	// Most templates have no use for these, so they are no reason to refuse an image.
	if all := strings.Join(slices.Concat(from.Entrypoint, from.Cmd, from.Shell), " "); len(all) <= maxConfig/2 && !strings.ContainsRune(all, 0) {
		config.Entrypoint, config.Cmd, config.Shell = from.Entrypoint, from.Cmd, from.Shell
	}
	if from.WorkingDir != "" {
		config.Dir = path.Join("/", from.WorkingDir)
	}
	for _, variable := range from.Env {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" {
			config.Env[name] = value
		}
	}
	return config, nil
}
