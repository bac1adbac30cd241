package pager_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// The fixture was left by a pager that had synced two pages, and then written a third. Never regenerate it.
func TestOpensDiskVersion1AndRefusesANewerOneByName(t *testing.T) {
	packed, err := os.ReadFile("testdata/disk-v1.gz")
	check(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	file, err := io.ReadAll(unpacked)
	check(t, err)
	r, want := newRig(t), make([]byte, 20*page)
	copy(want, "first")
	copy(want[len(want)-4:], "last")

	check(t, os.WriteFile(r.dir+"/disks/old", file, 0o600))
	wantContent(t, r.open("old", pager.Disk, store.Zero(20*page)), 0, want)
	r.wantImage(r.capture("old").Image, want)

	check(t, os.WriteFile(r.dir+"/disks/new", bytes.Replace(file, []byte(`{"version":1`), []byte(`{"version":2`), 1), 0o600))
	_, err = r.Client.Open(t.Context(), pager.Spec{ID: "new", Kind: pager.Disk, Base: store.Zero(20 * page)})
	if !errors.Is(err, store.ErrNewerFormat) || !strings.Contains(err.Error(), "disk format 2") {
		t.Errorf("got %v", err)
	}
}
