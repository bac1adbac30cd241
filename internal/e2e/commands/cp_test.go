package commands

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// describe lists each entry under root with its mode and its content.
func describe(t *testing.T, root string) map[string]string {
	entries := map[string]string{}
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			content = string(testhost.Must(os.ReadFile(path))(t))
		}
		entries[strings.TrimPrefix(path, root)] = fmt.Sprint(info.Mode(), content)
		return nil
	}))
	return entries
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestCp(t *testing.T) {
	s := newTerminal(t).session("files", nil)
	local := t.TempDir()
	source := filepath.Join(local, "my prøject")
	noise := make([]byte, 1<<20+3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	check(t,
		os.MkdirAll(filepath.Join(source, "empty dir"), 0o750),
		os.WriteFile(filepath.Join(source, "日本語 & %20?.bin"), noise, 0o640),
		os.WriteFile(filepath.Join(source, "empty"), nil, 0o600),
		os.WriteFile(filepath.Join(source, "run"), []byte("#!/bin/sh\necho ran\n"), 0o755),
		os.Symlink("run", filepath.Join(source, "link")),
		os.Symlink("/no/where", filepath.Join(source, "dangling")),
	)
	cp := func(t *testing.T, args ...string) {
		t.Helper()
		if _, stderr, code := newTerminal(t).run("", append([]string{"cp"}, args...)...); code != 0 || stderr != "" {
			t.Fatalf("cp %q: exit code %d, %s", args, code, stderr)
		}
	}

	t.Run("carries a directory there and back", func(t *testing.T) {
		back := filepath.Join(t.TempDir(), "back")
		cp(t, source, "files:/srv", "--user", "nobody")
		cp(t, "files:/srv/my prøject", back)
		if want, got := describe(t, source), describe(t, back); !maps.Equal(got, want) {
			t.Errorf("got %.40q\nwant %.40q", got, want)
		}
		if out := newTerminal(t).Sh(t, s, `cd '/srv/my prøject' && ./link && stat -c %U . run link`); out != "ran\nnobody\nnobody\nnobody" {
			t.Errorf("in the guest: %q", out)
		}
	})

	t.Run("takes several sources, and paths from the working directory", func(t *testing.T) {
		c := newTerminal(t)
		cp(t, filepath.Join(source, "run"), filepath.Join(source, "empty"), "files:opt")
		c.expect(0, "exec files -- ls /opt", "empty\nrun\n")
		if copied := asJSON[api.Copy](c, "cp files:opt/run "+local); copied != (api.Copy{Path: local + "/run", Files: 1, Bytes: 19}) {
			t.Errorf("got %+v", copied)
		}
	})

	t.Run("explains what it cannot do", func(t *testing.T) {
		c := newTerminal(t)
		check(t, os.WriteFile(local+"/big", make([]byte, 8<<20), 0o600))
		c.expect(1, "cp files:/absent "+local, "/absent", "no such file")
		c.expect(1, "cp "+local+"/absent files:/tmp", "no such file")
		c.expect(1, "cp "+local+"/big files:/no/such/dir", `no directory "/no/such"`)
		c.expect(1, "cp "+local+"/big nobody:/tmp", "nobody")
		c.expect(1, "cp a b", "SESSION:PATH")
		c.Sh(t, s, "mkfifo /opt/pipe")
		c.expect(0, "cp files:/opt "+t.TempDir(), "left out 1")
	})

	t.Run("keeps the old file when the disk fills", func(t *testing.T) {
		c := newTerminal(t)
		c.Sh(t, s, "mount -t tmpfs -o size=256k tmpfs /mnt && echo old > /mnt/file")
		check(t, os.WriteFile(local+"/noise", noise, 0o600))
		c.expect(1, "cp "+local+"/noise files:/mnt/file", "/mnt/file", "no space left")
		if out := c.Sh(t, s, "ls -A /mnt; cat /mnt/file"); out != "file\nold" {
			t.Errorf("left %q", out)
		}
	})

	t.Run("draws a bar on a terminal", func(t *testing.T) {
		copying := newTerminal(t).startInTerminal("cp", source, "files:/tmp")
		copying.expectExit(0)
		copying.await(`\[#{24}\] 1.0 MiB of 1.0 MiB.*Copied 5 files`)
	})
}
