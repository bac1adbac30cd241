package client

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sentFiles returns the names of the regular files that a context sends, or the error.
func sentFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for _, name := range []string{"Dockerfile", "a.log", "lib/b.log", "lib/c", "terraform.tfstate", "lib/terraform.tfstate", ".terraform/d"} {
		files[name] = ""
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	archive, err := FindBuildFiles("", dir).openContext()
	if err != nil {
		return strings.TrimPrefix(err.Error(), dir+string(filepath.Separator))
	}
	defer archive.Close()
	var names []string
	for entries := tar.NewReader(archive); ; {
		h, err := entries.Next()
		if err == io.EOF {
			return strings.Join(names, " ")
		} else if err != nil {
			t.Fatal(err)
		}
		if h.ModTime.Unix() != 0 || h.Uid != 0 || h.Uname != "" {
			t.Errorf("%s has a time or an owner: %+v", h.Name, h)
		}
		if h.Typeflag == tar.TypeReg {
			names = append(names, h.Name)
		}
	}
}

func TestDockerignoreSaysWhatAContextHolds(t *testing.T) {
	for patterns, want := range map[string]string{
		"":                          "a.log lib/b.log lib/c",
		"*.log":                     "lib/b.log lib/c",
		"\ufeff**/*.log\r\n# c\r\n": "lib/c",
		"/lib/\n!lib/c":             "a.log lib/c",
		"*\n!**/*.log":              "a.log lib/b.log",
		"*\n!lib":                   "lib/b.log lib/c",
		"lib\n!Dockerfile":          "Dockerfile a.log",
		"\xff\xfel\x00i\x00b\x00":   ".dockerignore: it holds a NUL or a lone CR: save it as UTF-8, with LF or CRLF",
	} {
		if got := sentFiles(t, map[string]string{".dockerignore": patterns}); got != want {
			t.Errorf("%q: got %q, want %q", patterns, got, want)
		}
	}
	if got := sentFiles(t, map[string]string{".dockerignore": "a.log", "Dockerfile.dockerignore": "lib"}); got != "a.log" {
		t.Errorf("with the Dockerfile's own patterns, got %q", got)
	}
}
