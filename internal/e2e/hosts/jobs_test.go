package hosts

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// addDamagedPack gives every scrub of the store something to log.
func addDamagedPack(t *testing.T, dir string) {
	data := make([]byte, 100_000)
	rand.Read(data)
	chunks := testhost.Must(store.Open(dir, filepath.Join(dir, "..", "key")))(t)
	defer chunks.Close()
	testhost.Must(chunks.Put(t.Context(), bytes.NewReader(data)))(t)
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".pack" {
			return err
		}
		pack := testhost.Must(os.ReadFile(path))(t)
		pack[len(pack)/2] ^= 1
		return os.WriteFile(path, pack, 0o600)
	}))
}

func TestOneHostScrubsForTheCluster(t *testing.T) {
	members, dir := startEtcd(t, 1), t.TempDir()
	shared := append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
	start := func(interval string) *testhost.Host {
		return testhost.Start(t, slices.Concat(shared, []string{"--scrub-interval", interval})...)
	}
	scrubs := func(h *testhost.Host) int { return strings.Count(h.Log(), "the scrub found damage") }

	never := start("0")
	addDamagedPack(t, filepath.Join(dir, "store"))
	first := start("20ms")
	testhost.Eventually(t, "a host that may scrub does", func() bool { return scrubs(first) > 0 })
	second := start("20ms")
	before := scrubs(first)
	testhost.Eventually(t, "there have been more scrubs", func() bool { return scrubs(first)+scrubs(second) > before+30 })
	equal(t, "scrubs by the second host", scrubs(second), 0)

	first.Stop(syscall.SIGTERM)
	testhost.Eventually(t, "the second host has taken over", func() bool { return scrubs(second) > 0 })
	equal(t, "scrubs by the host that has them off", scrubs(never), 0)
}
