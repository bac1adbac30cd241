package firecracker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// install writes programs that only print their version.
func install(t *testing.T, dir, version string) Release {
	t.Helper()
	r := Release{Binary: filepath.Join(dir, "firecracker-x86_64"), Jailer: filepath.Join(dir, "jailer-x86_64")}
	for path, name := range map[string]string{r.Binary: "Firecracker", r.Jailer: "Jailer"} {
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho "+name+" v"+version+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestHostKeepsEachReleaseThatItHasRunOrBeenGiven(t *testing.T) {
	packaged, shelf := t.TempDir(), Shelf(filepath.Join(t.TempDir(), "firecracker"))
	start := func(config Config, kept ...string) *Driver {
		t.Helper()
		config.Shelf = shelf
		d, err := New(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(d.Kept(), kept) {
			t.Errorf("it keeps %q, want %q", d.Kept(), kept)
		}
		return d
	}
	runs := func(d *Driver, version string) {
		t.Helper()
		argv, err := d.Command(&vmm.Jail{ID: "exe-1", Dir: t.TempDir(), Version: version}, vmm.Shape{}, false)
		if err != nil {
			t.Fatal(err)
		}
		for name, path := range map[string]string{"Jailer": argv[0], "Firecracker": argv[slices.Index(argv, "--exec-file")+1]} {
			if text, err := os.ReadFile(path); !strings.Contains(string(text), name+" v"+version) {
				t.Errorf("for %s it runs %s, which holds %q, %v", version, path, text, err)
			}
		}
	}
	first := start(Config{Installed: install(t, packaged, "1.15.1")})
	upgraded := install(t, packaged, "1.16.1")
	runs(first, "1.15.1")

	second := start(Config{Installed: upgraded, Others: []Release{install(t, t.TempDir(), "1.14.0"), upgraded}}, "1.14.0", "1.15.1")
	for _, version := range []string{"1.14.0", "1.15.1", "1.16.1"} {
		runs(second, version)
	}
	start(Config{Installed: upgraded, Dropped: []string{"1.15.1"}}, "1.14.0")
	if err := shelf.Remove("1.14.0"); err != nil {
		t.Fatal(err)
	}
	start(Config{Installed: upgraded}, "1.15.1")

	if _, err := New(t.Context(), Config{Installed: upgraded, Shelf: shelf, Dropped: []string{"1.16.1"}}); err == nil {
		t.Error("the version that boots guests was dropped")
	}
	if _, err := New(t.Context(), Config{Installed: install(t, packaged, "../1.0.0"), Shelf: shelf}); err == nil || shelf.Remove("..") == nil {
		t.Error("a path was taken for a version")
	}
}
