package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// removeStale clears /run of the files by which a daemon would think that it is
// still running. The rest stays, since an image or a template's setup may have
// put it there, and no init system will make it again.
func removeStale() error {
	// What cannot be removed is no reason not to boot.
	_ = filepath.WalkDir("/run", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == runDir {
			return fs.SkipDir
		}
		named := slices.Contains([]string{".pid", ".lock"}, filepath.Ext(path)) || entry.Name() == "pid"
		if entry.Type() == fs.ModeSocket || entry.Type().IsRegular() && named {
			_ = os.Remove(path)
		}
		return nil
	})
	return nil
}
