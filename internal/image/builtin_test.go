package image_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

func sparseDisk(t *testing.T, mib int64) string {
	t.Helper()
	disk := write(t, filepath.Join(t.TempDir(), "a disk"), nil)
	check(t, os.Truncate(disk, mib<<20))
	return disk
}

func TestBuiltinHoldsBusyBoxWhateverTheUmask(t *testing.T) {
	disk := sparseDisk(t, 64)
	defer syscall.Umask(syscall.Umask(0o077))
	check(t, image.FormatBuiltin(t.Context(), disk))
	if !bytes.Equal(run(t, nil, "debugfs", "-R", "cat /usr/bin/busybox", disk), read(t, staticProgram(t))) {
		t.Error("/usr/bin/busybox is not the host's")
	}
	for path, want := range map[string]string{
		"/":              `directory +Mode: +0755`,
		"/tmp":           `directory +Mode: +01777`,
		"/root":          `directory +Mode: +0700`,
		"/usr/local/bin": `directory +Mode: +0755`,
		"/etc/passwd":    `regular +Mode: +0644(?s:.*)User: +0 +Group: +0`,
		"/bin/sh":        `link dest: "busybox"`,
		"/usr/bin/env":   `link dest: "busybox"`,
	} {
		if got := run(t, nil, "debugfs", "-R", "stat "+path, disk); !regexp.MustCompile(want).Match(got) {
			t.Errorf("%s does not match %s:\n%s", path, want, got)
		}
	}
}

func TestBuiltinWritesLittleOfAnyDisk(t *testing.T) {
	payload := int64(len(read(t, staticProgram(t))))
	for _, mib := range []int64{12, 10 << 10, 256 << 10} {
		disk := sparseDisk(t, mib)
		check(t, image.FormatBuiltin(t.Context(), disk))
		var stat syscall.Stat_t
		check(t, syscall.Stat(disk, &stat))
		if overhead := stat.Blocks*512 - payload; overhead > 2<<20 || stat.Size != mib<<20 {
			t.Errorf("a disk of %d MiB has the size %d, and %d KiB written besides BusyBox", mib, stat.Size, overhead>>10)
		}
		run(t, nil, "e2fsck", "-f", "-n", disk)
	}
}

func TestBuiltinRefusesADiskThatIsTooSmall(t *testing.T) {
	wantError(t, image.FormatBuiltin(t.Context(), sparseDisk(t, 2)), "2 MiB is too small", "disk_mib")
}

func TestBuiltinRefusesADynamicBusyBox(t *testing.T) {
	dynamic := write(t, filepath.Join(t.TempDir(), "busybox"), read(t, "/usr/bin/env"))
	t.Setenv("PATH", filepath.Dir(dynamic))
	wantError(t, image.FormatBuiltin(t.Context(), sparseDisk(t, 64)), dynamic, "dynamically linked", "busybox-static")
}

func TestBuiltinDigestFollowsContent(t *testing.T) {
	program := read(t, staticProgram(t))
	digestWith := func(program []byte) string {
		t.Setenv("PATH", filepath.Dir(write(t, filepath.Join(t.TempDir(), "busybox"), program)))
		digest, err := image.BuiltinDigest()
		check(t, err)
		return digest
	}
	first, same, other := digestWith(program), digestWith(program), digestWith(append(program, 0))
	if !regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString(first) || first != same || first == other {
		t.Errorf("got %s, then %s for the same BusyBox and %s for another", first, same, other)
	}
}
