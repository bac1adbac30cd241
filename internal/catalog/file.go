package catalog

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// LoadFile reads what SaveFile wrote. It leaves into alone if there is no file.
func LoadFile(path string, into any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return Decode([]byte(path), data, into)
}

// SaveFile keeps a record on a host's own disk, atomically and durably.
func SaveFile(path string, value any) error {
	text, err := Encode(value)
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	err = renameio.WriteFile(path, []byte(text+"\n"), 0o600, renameio.WithTempDir(dir.Name()))
	if err != nil {
		return err
	}
	return dir.Sync()
}
