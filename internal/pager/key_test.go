package pager_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager/pagertest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestAPagerStartsWithoutTheDataKeyAndItsReadsWaitForIt(t *testing.T) {
	root := t.TempDir()
	config := store.Config{Location: filepath.Join(root, "store"), KeyFiles: []string{filepath.Join(root, "key")}}
	_, err := keyring.Load(config.KeyFiles[0], true)
	check(t, err)
	chunks, err := config.Open(t.Context())
	check(t, err)
	base, err := chunks.Put(t.Context(), strings.NewReader("state"))
	check(t, err)
	keys, aside := filepath.Join(config.Location, "keys"), filepath.Join(root, "aside")
	check(t, os.Rename(keys, aside))

	r := &rig{t: t, Process: pagertest.StartOn(t, filepath.Join(root, "pager"), config)}
	reader, out := startReader(t, r.open("disk", pager.Disk, base).Name())
	eventually(t, "the pager names the cause", func() bool {
		err := r.Client.Ready(t.Context(), "disk")
		return err != nil && strings.Contains(err.Error(), "data key")
	})
	check(t, os.CopyFS(keys, os.DirFS(aside)))
	if err := reader.Wait(); err != nil || out.String() != "state" || r.stats("disk").Fault != "" {
		t.Errorf("read %q, %v, with %+v", out, err, r.stats("disk"))
	}
}
