package testhost

import (
	"os"
	"strings"
	"testing"
)

func TestARaceReportFailsItsHostsTest(t *testing.T) {
	h := Must(prepare(nil))(t)
	// The detector takes the last path, and adds its process's ID.
	paths := strings.Split(h.raceOptions(), "log_path=")
	if err := os.WriteFile(strings.Trim(paths[len(paths)-1], `"`)+".42", []byte("WARNING: DATA RACE"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := h.close(); err == nil || !strings.Contains(err.Error(), "WARNING: DATA RACE") {
		t.Errorf("closing the host gave %v", err)
	}
}
