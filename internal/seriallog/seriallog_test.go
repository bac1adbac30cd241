package seriallog_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/seriallog"
)

func TestTheEndIsReadableAcrossVMsInBoundedSpace(t *testing.T) {
	dir := t.TempDir()
	log := seriallog.Log{History: filepath.Join(dir, "consoles", "history"), Live: filepath.Join(dir, "live")}
	random := rand.NewChaCha8([32]byte{})
	var all []byte
	verify := func(step string, errs ...error) {
		t.Helper()
		for _, err := range errs {
			if err != nil {
				t.Fatal(step, err)
			}
		}
		for _, offset := range []int{0, len(all) / 2, max(0, len(all)-5), len(all)} {
			want := max(offset, len(all)-seriallog.Keep)
			if data, start, err := log.Read(int64(offset)); err != nil || start != int64(want) || !bytes.Equal(data, all[want:]) {
				t.Fatalf("%s: from %d of %d, got %d bytes from %d, %v", step, offset, len(all), len(data), start, err)
			}
		}
		for _, path := range []string{log.History, log.Live} {
			var stat syscall.Stat_t
			if syscall.Stat(path, &stat) == nil && stat.Blocks*512 > seriallog.Keep+64<<10 {
				t.Fatalf("%s: %s takes %d bytes", step, path, stat.Blocks*512)
			}
		}
	}
	for _, size := range []int{0, 10, 3*seriallog.Keep + 7, 100, seriallog.Keep - 50, seriallog.Keep} {
		printed := make([]byte, size)
		_, _ = random.Read(printed)
		all = append(all, printed...)
		verify("running", os.WriteFile(log.Live, printed, 0o600), seriallog.Trim(log.Live))
		verify("ended", log.Save(), os.Remove(log.Live))
	}
}
