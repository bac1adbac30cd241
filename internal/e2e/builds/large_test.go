//go:build long

package builds

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

func TestLongLargeArchiveIsBuiltInFlatMemory(t *testing.T) {
	const size, tail = 1 << 30, 1 << 20
	h := testhost.Start(t)
	busybox := testhost.Must(os.ReadFile(testhost.Must(image.FindBusyBox())(t)))(t)
	file := testhost.Must(os.Create(filepath.Join(t.TempDir(), "large.tar")))(t)
	defer file.Close()
	archive, noise, sum := tar.NewWriter(file), rand.NewChaCha8([32]byte{}), sha256.New()
	check(t, archive.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(busybox))}))
	testhost.Must(archive.Write(busybox))(t)
	check(t, archive.WriteHeader(&tar.Header{Name: "large", Mode: 0o644, Size: size}))
	testhost.Must(io.CopyN(archive, noise, size-tail))(t)
	testhost.Must(io.CopyN(io.MultiWriter(archive, sum), noise, tail))(t)
	check(t, archive.Close())

	created := testhost.Must(h.Client.CreateTemplate(t.Context(), api.TemplateCreate{TemplateSpec: api.TemplateSpec{ImageArchive: file.Name(), MemoryMiB: 128}}, nil))(t)
	template := testhost.Must(h.Client.WaitTemplate(t.Context(), created.ID))(t)
	var peakKiB int
	_, status, _ := strings.Cut(string(testhost.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", h.PID())))(t)), "VmHWM:")
	testhost.Must(fmt.Sscan(status, &peakKiB))(t)
	t.Logf("the build took %d ms, and hostd's peak was %d MiB", template.BuildMillis, peakKiB>>10)
	if peakKiB<<10 > size/2 {
		t.Error("hostd's memory grew with the archive")
	}
	s := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	script := fmt.Sprintf("busybox dd if=/large bs=%d skip=%d | busybox sha256sum", tail, size/tail-1)
	wantText(t, run(t, h, s, api.CommandCreate{Command: []string{"busybox", "sh", "-c", script}}), fmt.Sprintf("%x", sum.Sum(nil)))
}
