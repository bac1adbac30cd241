// Package pemfile reads certificates and keys as people save them.
package pemfile

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
)

// Read drops the byte-order mark that would hide the first block.
func Read(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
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
