package hosts

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const showMarkers = "base64 /dev/shm/marker; base64 /marker"

// plantMarkers returns two that do not compress: one in the guest's memory and one on its disk.
func plantMarkers(t *testing.T, h *testhost.Host, s *api.Session) (markers [][]byte, shown string) {
	shown = h.Sh(t, s, "head -c 48 /dev/urandom > /dev/shm/marker; head -c 48 /dev/urandom > /marker; sync; "+showMarkers)
	for text := range strings.FieldsSeq(shown) {
		markers = append(markers, testhost.Must(base64.StdEncoding.DecodeString(text))(t))
	}
	equal(t, "markers", len(markers), 2)
	return markers, shown
}

func filesUnder(t *testing.T, dir string) (files [][]byte) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, testhost.Must(os.ReadFile(path))(t))
		}
		return err
	}))
	return files
}

// countMarkers returns how many are in the files, as they are or in any zstd frame within them.
func countMarkers(t *testing.T, files, markers [][]byte) int {
	decoder := testhost.Must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(1<<20)))(t)
	defer decoder.Close()
	left := slices.Clone(markers)
	search := func(data []byte) {
		left = slices.DeleteFunc(left, func(marker []byte) bool { return bytes.Contains(data, marker) })
	}
	magic, chunk := []byte{0x28, 0xb5, 0x2f, 0xfd}, make([]byte, 16<<10)
	for _, data := range files {
		search(data)
		for at := bytes.Index(data, magic); at >= 0; at = bytes.Index(data, magic) {
			check(t, decoder.Reset(bytes.NewReader(data[at:])))
			n, _ := io.ReadFull(decoder, chunk) // the magic may be chance
			search(chunk[:n])
			data = data[at+1:]
		}
	}
	return len(markers) - len(left)
}

func storeStatus(t *testing.T, h *testhost.Host, command string) (status api.StoreStatus) {
	t.Helper()
	check(t, json.Unmarshal([]byte(cairn(t, h, 0, "store", command, "--json")), &status))
	if !status.Encrypted || len(status.Keys) != 1 || status.Keys[0].Packs == 0 || status.Plaintext.Packs > 0 {
		t.Fatalf("after %s, the store is %+v", command, status)
	}
	return status
}

func TestANewStoreIsEncrypted(t *testing.T) {
	t.Parallel()
	keyFile := filepath.Join(t.TempDir(), "store key") // made first, so that it outlasts the host
	h := testhost.StartWith(t, testhost.Small, "--scrub-interval", "0")
	dir := filepath.Join(h.DataDir, "store")
	s := h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID})
	markers, shown := plantMarkers(t, h, s)
	earlier := testhost.Must(filepath.Glob(dir + "/packs/*"))(t)
	c := h.Checkpoint(t, s)
	first := storeStatus(t, h, "status")
	equal(t, "markers in the store", countMarkers(t, filesUnder(t, dir), markers), 0)
	integrity := func() api.Integrity {
		return testhost.Must(h.Client.Verify(t.Context(), c.ID, api.VerifyFull))(t).Integrity
	}

	// A changed byte is drift. A pack of the checkpoint's starts with one of its blobs.
	added := slices.DeleteFunc(testhost.Must(filepath.Glob(dir+"/packs/*"))(t), func(pack string) bool { return slices.Contains(earlier, pack) })
	for _, want := range []api.Integrity{api.IntegrityCorrupt, api.IntegrityOK} {
		for _, pack := range added {
			data := testhost.Must(os.ReadFile(pack))(t)
			data[30] ^= 1
			check(t, os.WriteFile(pack, data, 0o600))
		}
		equal(t, "the integrity", integrity(), want)
	}

	// The wrapping key changes under a running VM.
	key := testhost.Must(keyring.Load(keyFile, true))(t)
	usual := h.Flags
	withKey := slices.Concat(usual, []string{"--store-key", keyFile})
	h.Flags = withKey
	h.Restart(t)
	if rotated := storeStatus(t, h, "rotate-key").Keys[0]; rotated.ID == first.Keys[0].ID || rotated.WrappedBy != key.ID() {
		t.Fatalf("the key was %+v, and is %+v", first.Keys[0], rotated)
	}
	h.Checkpoint(t, s)

	// Without that key, hostd says so and touches nothing.
	h.Stop(syscall.SIGTERM)
	objects := testhost.Must(filepath.Glob(dir + "/*/*"))(t)
	h.Flags = usual
	says(t, refusesToServe(t, h), key.ID(), "--store-key")
	secret := strings.TrimSpace(string(testhost.Must(os.ReadFile(keyFile))(t)))
	said := refusesToServe(t, h, "--store-key", secret)
	said += string(testhost.Must(os.ReadFile(filepath.Join(h.DataDir, "host.json")))(t)) + h.Log()
	equal(t, "the key was shown", strings.Contains(said, secret), false)
	equal(t, "the store is unchanged", slices.Equal(testhost.Must(filepath.Glob(dir+"/*/*"))(t), objects), true)

	h.Flags = withKey
	h.Restart(t)
	equal(t, "the integrity", integrity(), api.IntegrityOK)
	equal(t, "a fork's markers", h.Sh(t, h.Fork(t, c), showMarkers), shown)
}
