// Package pemfile reads certificates and keys as people save them.
package pemfile

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file as UTF-8, with no byte-order mark to hide its first block.
func Read(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

// KeyPair reads a certificate and its key.
func KeyPair(certPath, keyPath string) (*tls.Certificate, error) {
	certPEM, certErr := Read(certPath)
	keyPEM, keyErr := Read(keyPath)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", certPath, keyPath, err)
	}
	return &cert, nil
}
