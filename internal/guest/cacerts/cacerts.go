// Package cacerts edits the key stores in which Java keeps the CAs that it trusts.
package cacerts

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// password is that of every JDK's store, unless it has none.
const password = "changeit"

var jksMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

// Add returns a JKS or PKCS#12 store with the first certificate of a PEM text beside
// what it had. A store that has that certificate already is returned as it is.
func Add(store, ca []byte) ([]byte, error) {
	block, _ := pem.Decode(ca)
	switch {
	case block == nil:
		return nil, errors.New("the CA is not PEM text")
	case bytes.Contains(store, block.Bytes):
		return store, nil
	case !bytes.HasPrefix(store, jksMagic):
		return addToPKCS12(store, block.Bytes)
	}
	jks := keystore.New(keystore.WithOrderedAliases())
	if err := jks.Load(bytes.NewReader(store), []byte(password)); err != nil {
		return nil, fmt.Errorf("it is damaged, or its password is not %q: %w", password, err)
	}
	return encodeJKS(jks, block.Bytes)
}

// FromPEM returns a store with a bundle's certificates. It is JKS, which every Java reads.
// The same bundle gives the same bytes.
func FromPEM(bundle []byte) ([]byte, error) {
	var certs [][]byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certs = append(certs, block.Bytes)
		}
	}
	return encodeJKS(keystore.New(keystore.WithOrderedAliases()), certs...)
}

func encodeJKS(jks keystore.KeyStore, added ...[]byte) ([]byte, error) {
	for _, cert := range added {
		entry := keystore.TrustedCertificateEntry{CreationTime: time.Unix(0, 0), Certificate: keystore.Certificate{Type: "X.509", Content: cert}}
		if err := jks.SetTrustedCertificateEntry(newAlias(cert), entry); err != nil {
			return nil, err
		}
	}
	var store bytes.Buffer
	err := jks.Store(&store, []byte(password))
	return store.Bytes(), err
}

// newAlias differs for each certificate, since an entry replaces any other of its name.
func newAlias(cert []byte) string { return fmt.Sprintf("cairn-%.8x", sha256.Sum256(cert)) }
