package hostsetup

import (
	"os"
	"path/filepath"
	"testing"
)

func TestJailerComesFromTheFlagOrBesideFirecracker(t *testing.T) {
	release, bin := t.TempDir(), t.TempDir()
	tools := Tools{Firecracker: filepath.Join(bin, "firecracker")}
	if err := os.Symlink(write(t, filepath.Join(release, "firecracker-v1-x86_64"), ""), tools.Firecracker); err != nil {
		t.Fatal(err)
	}
	if _, err := tools.FindJailer(); !says(err, "--jailer") {
		t.Errorf("with none: %v", err)
	}
	want := func(path string) {
		t.Helper()
		if got, err := tools.FindJailer(); got != path {
			t.Errorf("got %q, %v; want %s", got, err, path)
		}
	}
	want(write(t, filepath.Join(release, "jailer-v1-x86_64"), ""))
	want(write(t, filepath.Join(bin, "jailer"), ""))
	tools.Jailer = filepath.Join(bin, "own")
	if _, err := tools.FindJailer(); !says(err, tools.Jailer) {
		t.Errorf("with a mistyped one: %v", err)
	}
	want(write(t, tools.Jailer, ""))
}

func TestWhatCannotBeJailedIsNamed(t *testing.T) {
	static := filepath.Join(os.Getenv("CAIRN_TEST_BIN"), "cairn-guest")
	other := write(t, filepath.Join(t.TempDir(), "jailer"), "#!/bin/sh\necho Something v1\n")
	for want, tools := range map[string]Tools{
		"not a static program":     {Firecracker: "/bin/sh", Jailer: other},
		"not Firecracker's jailer": {Firecracker: static, Jailer: other},
	} {
		if _, _, err := tools.FindJailed(t.Context()); !says(err, want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
