// Package keyring encrypts what etcd and the store must not hold in the clear,
// with the cluster key: a file that is kept outside both.
//
// The file is one line: "cairn-key-1:" and 32 bytes in base64. A sealed value
// is a version byte (1), a 24-byte nonce, and XChaCha20-Poly1305 ciphertext
// whose associated data is the caller's context.
package keyring

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/chacha20poly1305"
)

// FilePrefix is what a key's file starts with.
const FilePrefix = "cairn-key-1:"

const (
	keySize = 32
	format  = 1
)

// ErrUnreadable means that a value was changed, or sealed with another key or context.
var ErrUnreadable = errors.New("the cluster key does not open this value")

// Key is the cluster key. It is safe for concurrent use.
type Key struct {
	aead   cipher.AEAD
	mac    []byte
	secret []byte
}

// Load reads the key at path. If there is none and create is set, it makes one.
func Load(path string, create bool) (*Key, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && create {
		secret := make([]byte, keySize)
		rand.Read(secret)
		text = []byte(FilePrefix + base64.StdEncoding.EncodeToString(secret) + "\n")
		err = renameio.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cluster key: %w", err)
	}
	return parse("cluster key", path, text)
}

// Read reads a key file of the same form as the cluster key's. Its errors call the key what.
func Read(what, path string) (*Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 4096))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return parse(what, path, text)
}

func parse(what, path string, text []byte) (*Key, error) {
	encoded, ok := strings.CutPrefix(strings.Trim(string(text), "\ufeff \t\r\n"), FilePrefix)
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(secret) != keySize {
		return nil, fmt.Errorf("%s %s is damaged, or from a newer Cairn: it should be one line that starts with %q", what, path, FilePrefix)
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "cairn seal and mac", 2*keySize)
	if err != nil {
		return nil, err
	}
	aead, err := chacha20poly1305.NewX(derived[:keySize])
	return &Key{aead: aead, mac: derived[keySize:], secret: secret}, err
}

// Seal encrypts plain. Open needs the same context, such as the owner's ID, so
// a value cannot be moved to another record.
func (k *Key) Seal(context string, plain []byte) []byte {
	head := make([]byte, 1+k.aead.NonceSize())
	head[0] = format
	rand.Read(head[1:])
	return k.aead.Seal(head, head[1:], plain, []byte(context))
}

// Open reverses Seal.
func (k *Key) Open(context string, sealed []byte) ([]byte, error) {
	head := 1 + k.aead.NonceSize()
	if len(sealed) < head {
		return nil, ErrUnreadable
	}
	if sealed[0] != format {
		return nil, fmt.Errorf("sealed value has format %d, and this Cairn reads %d: upgrade hostd", sealed[0], format)
	}
	plain, err := k.aead.Open(nil, sealed[1:head], sealed[head:], []byte(context))
	if err != nil {
		return nil, ErrUnreadable
	}
	return plain, nil
}

// Sum is a keyed hash of data, which reveals nothing about guessable input.
func (k *Key) Sum(context string, data []byte) string {
	h := hmac.New(sha256.New, k.mac)
	h.Write([]byte(context + "\x00"))
	h.Write(data)
	return hex.EncodeToString(h.Sum(nil))
}

// Derive returns 32 secret bytes for one purpose.
func (k *Key) Derive(purpose string) []byte {
	derived, _ := hkdf.Key(sha256.New, k.secret, nil, "cairn "+purpose, keySize) // it fails only for a great length
	return derived
}

// ID tells keys apart without revealing them.
func (k *Key) ID() string { return k.Sum("key id", nil)[:16] }
