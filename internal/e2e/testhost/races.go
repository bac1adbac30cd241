package testhost

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// raceOptions has a hostd that was built with -race, and its pager, write their
// reports where races finds them. An exit code would not do: tests kill both.
func (h *Host) raceOptions() string {
	return fmt.Sprintf(`GORACE=%s log_path="%s"`, os.Getenv("GORACE"), filepath.Join(h.dir, "race"))
}

// races returns what the race detector has reported in this host's processes.
func (h *Host) races() error {
	reports, err := filepath.Glob(filepath.Join(h.dir, "race.*"))
	for _, path := range reports {
		report, unread := os.ReadFile(path)
		err = errors.Join(err, unread, fmt.Errorf("a data race in hostd or its pager:\n%s", report))
	}
	return err
}
