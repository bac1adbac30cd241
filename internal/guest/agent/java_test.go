package agent

import (
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/cacerts"
)

func pemOf(text string) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(text)})
}

func plantStore(t *testing.T, root, name string) (path string, store []byte) {
	t.Helper()
	store, err := cacerts.FromPEM(pemOf("their root"))
	if err != nil {
		t.Fatal(err)
	}
	return plant(t, root, name, store), store
}

func TestAStoreIsReplacedWholeAndKeepsItsAttributes(t *testing.T) {
	root, later := t.TempDir(), time.Now().AddDate(10, 0, 0).Truncate(time.Second)
	path, before := plantStore(t, root, "store")
	link, owner := filepath.Join(root, "link"), os.Getuid()
	if owner == 0 {
		owner = 1000
	}
	reader, err := os.Open(path)
	if err := errors.Join(err, os.Symlink("store", link), os.Chmod(path, 0o660), os.Chown(path, owner, -1), os.Chtimes(path, later, later)); err != nil {
		t.Fatal(err)
	}
	defer reader.Close()

	if err := trustInJava(link, pemOf("our CA"), t.Output()); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(reader); !bytes.Equal(got, before) {
		t.Errorf("the store changed under its reader, to %q (%v)", got, err)
	}
	if got, err := os.ReadFile(path); !bytes.Contains(got, []byte("our CA")) {
		t.Errorf("the link's target holds %q (%v), want the CA", got, err)
	}
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Mode() != 0o660 || uid != owner || !info.ModTime().Equal(later) {
		t.Errorf("the store has the mode %v, the owner %d and the time %v", info.Mode(), uid, info.ModTime())
	}
}

func TestAHugeStoreIsLeftAlone(t *testing.T) {
	path, _ := plantStore(t, t.TempDir(), "cacerts")
	var warnings strings.Builder
	if err := errors.Join(os.Truncate(path, 17<<20), trustInJava(path, pemOf("our CA"), &warnings)); err != nil {
		t.Fatal(err)
	}
	if got := warnings.String(); !strings.Contains(got, path) || !strings.Contains(got, "16 MiB") {
		t.Errorf("the warnings are %q, want the path and the limit", got)
	}
}

func TestJavasBundleFollowsTheSystems(t *testing.T) {
	root := t.TempDir()
	from, to := filepath.Join(root, "bundle"), filepath.Join(root, "store")
	convert := func() os.FileInfo {
		t.Helper()
		if err := convertBundle(from, to); err != nil {
			t.Error(err)
		}
		info, _ := os.Stat(to) // nil while there is none
		return info
	}
	convert() // a step of setup may have removed the bundle
	plant(t, root, "bundle", pemOf("our CA"))
	convert()
	plant(t, root, "bundle", slices.Concat(pemOf("their root"), pemOf("our CA")))
	if !os.SameFile(convert(), convert()) {
		t.Error("the store was written again, though the bundle was the same")
	}
	if got, err := os.ReadFile(to); !bytes.Contains(got, []byte("their root")) {
		t.Errorf("the store holds %q (%v), want the root that was installed later", got, err)
	}
}
