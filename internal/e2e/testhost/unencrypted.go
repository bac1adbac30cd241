package testhost

import (
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// StartUnencrypted is Start with a store as release 0.1.0 made them.
func StartUnencrypted(t testing.TB, flags ...string) *Host {
	t.Helper()
	h := New(t, flags...)
	Must(store.Open(filepath.Join(h.DataDir, "store")))(t).Close() // one that is begun with no key has none
	h.Restart(t)
	return h
}
