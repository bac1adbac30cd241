package archive_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/archive"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Entries are written as "dir/", "file=content" and "link>target".
func forge(t *testing.T, entries string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for entry := range strings.FieldsSeq(entries) {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: entry, Mode: 0o6755}
		name, content, isFile := strings.Cut(entry, "=")
		if isFile {
			header.Typeflag, header.Name, header.Size = tar.TypeReg, name, int64(len(content))
		} else if name, target, isLink := strings.Cut(entry, ">"); isLink {
			header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
		}
		check(t, w.WriteHeader(header))
		_, err := w.Write([]byte(content))
		check(t, err)
	}
	check(t, w.Close())
	return out.Bytes()
}

// enter makes a new working directory that holds the entries.
func enter(t *testing.T, entries string) {
	t.Chdir(t.TempDir())
	_, err := archive.Unpack(bytes.NewReader(forge(t, entries)), archive.Target{Path: "."}, nil)
	check(t, err)
}

func list(t *testing.T, root string) string {
	var entries []string
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || path == root:
		case info.IsDir():
			entries = append(entries, path+"/")
		case info.Mode().IsRegular():
			content, _ := os.ReadFile(path)
			entries = append(entries, path+"="+string(content))
		default:
			target, _ := os.Readlink(path)
			entries = append(entries, path+">"+target)
		}
		return err
	}))
	return strings.Join(entries, " ")
}

func TestTheDestinationFollowsCpsRules(t *testing.T) {
	for _, c := range []struct{ source, path, want, fails string }{
		{source: "src/a", path: "to/dir", want: "to/dir/ to/dir/a=1 to/file=old"},
		{source: "src/a", path: "to/file", want: "to/dir/ to/file=1"},
		{source: "alias", path: "to/dir/", want: "to/dir/ to/dir/alias=1 to/file=old"},
		{source: "src/a", path: "to/new", want: "to/dir/ to/file=old to/new=1"},
		{source: "src/", path: "to/dir", want: "to/dir/ to/dir/src/ to/dir/src/a=1 to/file=old"},
		{source: "src/.", path: "shortcut", want: "to/dir/ to/dir/a=1 to/file=old"},
		{source: "src", path: "to/new/", want: "to/dir/ to/file=old to/new/ to/new/a=1"},
		{source: "src/a", path: "to/new/", fails: `no directory "to/new/"`},
		{source: "src", path: "to/new/.", fails: `no directory "to/new"`},
		{source: "src", path: "to/x/y", fails: `no directory "to/x"`},
		{source: "src", path: "to/file", fails: "is a file"},
		{source: "src/a", path: "pipe", fails: "not a regular file"},
		{source: "absent", path: "to", fails: "the sender failed"},
	} {
		enter(t, "src/a=1 alias>src/a to/dir/ to/file=old shortcut>to/dir")
		check(t, syscall.Mkfifo("pipe", 0o600))
		if c.fails != "" {
			c.want = list(t, "to")
		}
		var stream bytes.Buffer
		_ = archive.Pack(&stream, c.source, nil) // the stream says so too
		_, err := archive.Unpack(&stream, archive.Target{Path: c.path, Name: archive.Name(c.source)}, nil)
		if got := list(t, "to"); got != c.want || (err == nil) != (c.fails == "") || (err != nil && !strings.Contains(err.Error(), c.fails)) {
			t.Errorf("%s to %s: got %q, %v; want %q, %q", c.source, c.path, got, err, c.want, c.fails)
		}
	}
}

func TestNoEntryLeavesTheCopy(t *testing.T) {
	for _, c := range []struct{ name, entries string }{
		{"out", "../secret=x"},
		{"out", "$PWD/secret=x"},
		{"out", "sibling=x"},
		{"out", "out/ out/../sibling=x"},
		{"out", "out/ outer=x"},
		{"out", "out=1 sibling=x"},
		{"out", "out=1 out/sibling=x"},
		{"out", "out>../secret"},
		{"out", "out/ out/up>.. out/up/sibling=x"},
		{"out", "out/ out/up>$PWD out/up/secret=x"},
		{"out", "out/ out/a>b out/b>../.. out/a/new/"},
		{".", "../secret=x"},
		{".", ".=x"},
		{"planted", "planted/ planted/secret=x"},
		{"planted", "planted=x"},
		{"..", "../ ../secret=x"},
	} {
		enter(t, "secret=kept to/sibling=kept to/planted>..")
		before := list(t, ".")
		here, _ := os.Getwd()
		_, err := archive.Unpack(bytes.NewReader(forge(t, strings.ReplaceAll(c.entries, "$PWD", here))), archive.Target{Path: "to", Name: c.name}, nil)
		outside := slices.DeleteFunc(strings.Fields(list(t, ".")), func(entry string) bool {
			return strings.HasPrefix(entry, "to/out/") || entry == "to/out=1"
		})
		if err == nil || strings.Join(outside, " ") != before {
			t.Errorf("%s: got %v, and %q", c.entries, err, outside)
		}
	}
}

func TestAFileReplacesALinkAndHasNoSetIDBit(t *testing.T) {
	enter(t, "secret=kept")
	_, err := archive.Unpack(bytes.NewReader(forge(t, "out/ out/a>../secret out/a=new")), archive.Target{Path: ".", Name: "out"}, nil)
	info, statErr := os.Stat("out/a")
	check(t, err, statErr)
	if got := list(t, "."); got != "out/ out/a=new secret=kept" || info.Mode() != 0o755 {
		t.Errorf("got %q, with mode %s", got, info.Mode())
	}
}

func TestAStreamCutAnywhereFailsAndTruncatesNothing(t *testing.T) {
	content := strings.Repeat("n", 700)
	whole := forge(t, "out/ out/a="+content)
	for cut := 0; cut < len(whole); cut += 128 {
		enter(t, "out/a=old")
		_, err := archive.Unpack(bytes.NewReader(whole[:cut]), archive.Target{Path: ".", Name: "out"}, nil)
		if got := list(t, "."); err == nil || (got != "out/ out/a=old" && got != "out/ out/a="+content) {
			t.Errorf("cut at %d: got %v, and %q", cut, err, got)
		}
	}
}

func TestHolesAndClosedDirectoriesSurvive(t *testing.T) {
	enter(t, "src/closed/sparse=start")
	check(t, os.Truncate("src/closed/sparse", 16<<20), os.Chmod("src/closed", 0o500))
	defer func() { check(t, os.Chmod("src/closed", 0o700), os.Chmod("copy/closed", 0o700)) }()
	var stream bytes.Buffer
	check(t, archive.Pack(&stream, "src", nil))
	_, err := archive.Unpack(&stream, archive.Target{Path: "copy", Name: "src"}, nil)
	file, fileErr := os.Stat("copy/closed/sparse")
	dir, dirErr := os.Stat("copy/closed")
	check(t, err, fileErr, dirErr)
	if used := file.Sys().(*syscall.Stat_t).Blocks * 512; file.Size() != 16<<20 || used > 1<<20 || dir.Mode().Perm() != 0o500 {
		t.Errorf("%d bytes take %d, in a directory of mode %s", file.Size(), used, dir.Mode())
	}
}
