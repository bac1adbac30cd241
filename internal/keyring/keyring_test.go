package keyring

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestSealedValueOpensOnlyWithItsKeyAndContext(t *testing.T) {
	load := func(path string) *Key {
		t.Helper()
		key, err := Load(path, true)
		if err != nil {
			t.Fatal(err)
		}
		return key
	}
	path, plain := filepath.Join(t.TempDir(), "key"), []byte("a secret value")
	sealed := load(path).Seal("owner", plain)

	// The key comes back from a backup by way of a Windows editor.
	text, err := os.ReadFile(path)
	if err := errors.Join(err, os.WriteFile(path, []byte("\ufeff"+string(bytes.TrimSpace(text))+"\r\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	key := load(path)
	if got, err := key.Open("owner", sealed); err != nil || !bytes.Equal(got, plain) || bytes.Contains(sealed, plain) {
		t.Fatalf("opened %q, %v", got, err)
	}
	_, otherKey := load(path+"2").Open("owner", sealed)
	_, otherOwner := key.Open("thief", sealed)
	_, cut := key.Open("owner", sealed[:5])
	sealed[len(sealed)-1] ^= 1
	_, changed := key.Open("owner", sealed)
	for i, err := range []error{otherKey, otherOwner, cut, changed} {
		if !errors.Is(err, ErrUnreadable) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}
