package gateway_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

const (
	largeBytes = gateway.MaxRequestBytes + 1<<20
	undeclared = -1
	tooLarge   = "413 too_large"
	busy       = "503 gateway_busy"
)

// noise returns bytes that do not compress, and are the same for one seed.
func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func checksum(body io.Reader) (string, error) {
	h := crc32.NewIEEE()
	n, err := io.Copy(h, body)
	return fmt.Sprintf("%d bytes, %x", n, h.Sum(nil)), err
}

// sink has upstream answer with the checksum of a body, which it does not keep.
func (w world) sink(status int) (arrived *atomic.Int64) {
	arrived = new(atomic.Int64)
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		sum, err := checksum(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		arrived.Add(1)
		out.WriteHeader(status)
		_, _ = io.WriteString(out, sum)
	})
	return arrived
}

// upload posts a body as a stream.
func (w world) upload(g *guest, body io.Reader, length int64, headers ...string) reply {
	req := must(http.NewRequestWithContext(w.t.Context(), "POST", "http://"+payHost+"/v1/charges", body))
	req.ContentLength = length
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := g.Client.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	return reply{err: err, status: resp.StatusCode, header: resp.Header, body: string(text)}
}

func (w world) uploadLarge(g *guest, headers ...string) reply {
	return w.upload(g, noise(1, largeBytes), largeBytes, headers...)
}

// spooled returns the files that the world's host has open in its spool, as the kernel names them, by descriptor.
func (w world) spooled() map[int]string {
	files := map[int]string{}
	for _, descriptor := range must(filepath.Glob("/proc/self/fd/*")) {
		file, _ := os.Readlink(descriptor) // it may have been closed
		if strings.HasPrefix(file, w.Host.Gateway.Spool().Dir+"/spool-") {
			files[must(strconv.Atoi(filepath.Base(descriptor)))] = file
		}
	}
	return files
}

// fillDisk has every further write to the spool's open files fail with ENOSPC.
func (w world) fillDisk() {
	full := must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer func() { _ = full.Close() }()
	for descriptor := range w.spooled() {
		check(unix.Dup3(int(full.Fd()), descriptor, unix.O_CLOEXEC))
	}
}

func (w world) awaitSpooled(want int) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint("the spool has ", want, " files"), func() bool { return len(w.spooled()) == want })
}

func (w world) expectRefusal(got reply, want, cause string) {
	w.t.Helper()
	message := w.expect(got, want).refusal().Message
	w.equal(message+" names "+cause, strings.Contains(message, cause), true)
	w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
	w.equal("actions", len(w.Actions()), 0)
	w.awaitSpooled(0)
}
