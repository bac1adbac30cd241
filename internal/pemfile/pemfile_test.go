package pemfile

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestAFileReadsAlikeInEachEncodingThatWindowsSaves(t *testing.T) {
	const text = "-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\r\n"
	for _, saveAs := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		path := filepath.Join(t.TempDir(), "ca.pem")
		saved, err := saveAs.NewEncoder().Bytes([]byte(text))
		if err == nil {
			err = os.WriteFile(path, saved, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); err != nil || string(got) != text {
			t.Errorf("%v: got %q, %v", saveAs, got, err)
		}
	}
}
