package testhost

import (
	"os"
	"strings"
	"testing"
)

func TestARaceReportFailsItsHostsTest(t *testing.T) {
	h := Must(prepare(nil))(t)
	_, path, _ := strings.Cut(h.raceOptions(), "log_path=")
	// The detector adds its process's ID.
	if err := os.WriteFile(strings.Trim(path, `"`)+".42", []byte("WARNING: DATA RACE"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := h.close(); err == nil || !strings.Contains(err.Error(), "WARNING: DATA RACE") {
		t.Errorf("closing the host gave %v", err)
	}
}
