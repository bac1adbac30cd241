package bundle

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestSourcesAreFoundInsideTheContextAlone(t *testing.T) {
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for _, file := range []string{"b.go", "a.go", "etc/hostname", "src/x/y.go", "up>../../../etc", "abs>/etc/hostname", "out>/etc/passwd", "src/loop>.", "knot>knot"} {
		name, target, isLink := strings.Cut(file, ">")
		header, content := &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}, ""
		if !isLink {
			header.Typeflag, header.Size, content = tar.TypeReg, int64(len(name)), name
		}
		if err := out.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(out, content); err != nil {
			t.Fatal(err)
		}
	}
	if err := out.Close(); err != nil {
		t.Fatal(err)
	}
	context, err := OpenContext(t.Context(), io.NewSectionReader(bytes.NewReader(archive.Bytes()), 0, int64(archive.Len())))
	if err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		"/*.go":        "!a.go=a.go !b.go=b.go",
		"/*.none":      "",
		"/src":         ".= loop=. x= x/y.go=src/x/y.go",
		"/src/*/*.go":  "!y.go=src/x/y.go",
		"/up/host*":    "!hostname=etc/hostname",
		"/up/hostname": "!hostname=etc/hostname",
		"/abs":         "!abs=etc/hostname",
		"/out":         `"/out": file does not exist`,
		"/up/passwd":   `"/up/passwd": file does not exist`,
	} {
		if got := packed(t, context, source); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
	if got := packed(t, context, "/knot"); !strings.Contains(got, "too many levels") {
		t.Errorf("a link to itself gave %q", got)
	}
}

// packed lists a bundle, with "!" before a lone file, or gives the error.
func packed(t *testing.T, tree Tree, source string) string {
	var bundle bytes.Buffer
	if err := Pack(&bundle, tree, []string{source}, nil); err != nil {
		return err.Error()
	}
	var listed []string
	for entries := tar.NewReader(&bundle); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(listed, " ")
		} else if err != nil {
			t.Fatal(err)
		}
		content, err := io.ReadAll(entries)
		if err != nil {
			t.Fatal(err)
		}
		if IsLone(h) {
			h.Name = "!" + h.Name
		}
		listed = append(listed, h.Name+"="+h.Linkname+string(content))
	}
}
