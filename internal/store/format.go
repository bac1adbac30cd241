package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/renameio/v2"
)

const (
	formatVersion = 1
	// sealedVersion is that of an encrypted store, its packs and its cache.
	sealedVersion = 2
)

// readFormat returns the version of a store or a cache, which is 0 if it has no marker.
func readFormat(ctx context.Context, b backend, what string) (version int, err error) {
	text, _, err := b.tail(ctx, formatName, 64)
	if _, local := b.(directory); errors.Is(err, fs.ErrNotExist) || local && errors.Is(err, errUnreachable) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(text), "cairn-"+what+" %d\n", &version); err != nil || version < formatVersion {
		return 0, fmt.Errorf("its %q file is not Cairn's: choose another place", formatName)
	}
	if version > sealedVersion {
		return 0, newerFormat(what, version)
	}
	return version, nil
}

func formatText(what string, version int) []byte {
	return fmt.Appendf(nil, "cairn-%s %d\n", what, version)
}

// raiseFormat replaces the marker, which is the only object that ever changes.
func raiseFormat(ctx context.Context, b backend, what string) error {
	dir, local := b.(directory)
	if !local {
		return b.put(ctx, formatName, formatText(what, sealedVersion))
	}
	if err := renameio.WriteFile(dir.path(formatName), formatText(what, sealedVersion), 0o600, renameio.WithTempDir(string(dir))); err != nil {
		return err
	}
	return syncDirectory(string(dir))
}

// start makes an empty location a store, and learns whether it is encrypted.
func (s *Store) start(ctx context.Context) error {
	version, err := readFormat(ctx, s.backend, "store")
	if err == nil && version == 0 {
		if err := s.create(ctx); err != nil {
			return err
		}
		version, err = readFormat(ctx, s.backend, "store") // another process may have been first
	}
	if err == nil && version == formatVersion {
		// A backup that adds only new objects keeps the marker from before a conversion.
		var converted bool
		if converted, err = s.isRetired(ctx, noKey); converted {
			version, err = sealedVersion, raiseFormat(ctx, s.backend, "store")
		}
	}
	s.encrypted.Store(version == sealedVersion)
	return err
}

// create also replaces a marker that was lost, and does not change what kind of store that was.
func (s *Store) create(ctx context.Context) error {
	packs, err := s.listPacks(ctx)
	if err != nil {
		return err
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return err
	}
	version := sealedVersion
	switch {
	case len(list.objects)+len(list.retired) > 0:
	case len(packs) > 0:
		f, err := s.footer(ctx, packs[0].id)
		if IsOutage(err) {
			return err
		}
		if f.key == noKey {
			version = formatVersion
		}
	case len(s.WrappingKeys()) == 0:
		version = formatVersion
	default:
		if err := s.AddDataKey(ctx); err != nil {
			return err
		}
		if err := s.ForbidPlaintext(ctx); err != nil {
			return err
		}
	}
	return s.backend.put(ctx, formatName, formatText("store", version))
}

// Encrypted reports whether new data is encrypted. Once it finds so, it clears the cache of plaintext.
func (s *Store) Encrypted(ctx context.Context) (bool, error) {
	if s.encrypted.Load() {
		return true, nil
	}
	version, err := readFormat(ctx, s.backend, "store")
	switch {
	case err != nil:
		return false, err
	case version == 0:
		return false, fmt.Errorf("%w: its %q file is gone", errUnreachable, formatName)
	case version == formatVersion:
		return false, nil
	}
	if err := s.cache.dropPlaintext(ctx); err != nil {
		return false, err
	}
	s.encrypted.Store(true)
	return true, nil
}
