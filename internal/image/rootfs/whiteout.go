package rootfs

import (
	"archive/tar"
	"errors"
	"hash/maphash"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// layerPaths is the paths that the current layer has written, with their
// parents. A whiteout hides only lower layers, wherever it comes in its own.
// Hashes stand for the paths, to keep a layer of a million files small.
type layerPaths struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
}

func (u *unpacker) beginLayer() {
	u.layer = &layerPaths{seed: maphash.MakeSeed(), hashes: map[uint64]struct{}{}}
}

func (l *layerPaths) has(path string) bool {
	_, ok := l.hashes[maphash.String(l.seed, path)]
	return ok
}

// note does nothing on a nil l.
func (l *layerPaths) note(root, path string) {
	for ; l != nil && path != root && !l.has(path); path = filepath.Dir(path) {
		l.hashes[maphash.String(l.seed, path)] = struct{}{}
	}
}

func (u *unpacker) addOrWhiteOut(header *tar.Header, content io.Reader) error {
	hidden, isWhiteout := strings.CutPrefix(path.Base(header.Name), whiteoutPrefix)
	if !isWhiteout {
		return u.add(header, content)
	}
	if hidden == "" || hidden == "." || hidden == ".." {
		return errors.New("it is a whiteout that names no file")
	}
	marker, err := u.locate(header.Name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(marker)
	if filepath.Base(marker) == opaqueMarker {
		return u.removeLowerIn(dir)
	}
	return u.removeLower(filepath.Join(dir, hidden))
}

// removeLower removes what lower layers have at and under path.
func (u *unpacker) removeLower(path string) error {
	if _, err := os.Lstat(path); err != nil {
		return nil //nolint:nilerr // there is nothing to hide
	}
	if u.layer.has(path) {
		return u.removeLowerIn(path)
	}
	return keepingTimes(filepath.Dir(path), func() error { return os.RemoveAll(path) })
}

func (u *unpacker) removeLowerIn(dir string) error {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // there is nothing to hide
	}
	children, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := u.removeLower(filepath.Join(dir, child.Name())); err != nil {
			return err
		}
	}
	return nil
}
