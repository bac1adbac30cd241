package client

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestACAFileSavedByPowerShellIsTrusted(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if err == nil {
		err = os.WriteFile(path, saved, 0o600)
	}
	if err == nil {
		_, err = parseRoots(path)
	}
	if err != nil {
		t.Error(err)
	}
}
