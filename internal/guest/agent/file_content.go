package agent

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// A write goes to a file whose name begins with one of these, and tells a watch what its renaming means.
const (
	creatingPrefix  = ".cairn-creating-"
	replacingPrefix = ".cairn-replacing-"
)

// The kernel's own files claim a size of 0 or of one page, whatever they hold.
const untrueSize, maxKernelFile = 4096, 8 << 20

// openRegular does not wait for the other end of a pipe.
func openRegular(path string, flag int) (*os.File, *syscall.Stat_t, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, unix.EISDIR
	case !info.Mode().IsRegular():
		return nil, nil, api.Errorf(api.CodeInvalid, "%q in the guest is a socket, a pipe or a device: use a command", path)
	}
	file, err := os.OpenFile(path, flag|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	// The path may have been replaced meanwhile.
	if info, err = file.Stat(); err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info.Sys().(*syscall.Stat_t), nil
}

// readContent returns an error only if it has written nothing.
func readContent(w http.ResponseWriter, call guest.FileCall) error {
	file, stat, err := openRegular(call.Path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	content, size := io.ReaderAt(file), stat.Size
	if size <= untrueSize {
		_ = file.SetReadDeadline(time.Now().Add(probeTimeout)) // only a file that can block takes one
		data, err := io.ReadAll(io.LimitReader(file, maxKernelFile+1))
		if err != nil {
			return err
		}
		if len(data) > maxKernelFile {
			return api.Errorf(api.CodeInvalid, "%q in the guest is far larger than it says: read it with a command", call.Path)
		}
		content, size = bytes.NewReader(data), int64(len(data))
	}
	length := max(0, size-call.Offset)
	length = min(length, cmp.Or(call.Length, length))
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	w.Header().Set(guest.HeaderFileBytes, strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, io.NewSectionReader(content, call.Offset, length)) // hostd sees that it is short
	return nil
}

// followLinks returns where a write to path would land, even if nothing is there yet.
// It gives up on a loop, which opening the result then reports.
func followLinks(path string) string {
	const maxLinks = 40 // the kernel's limit
	for range maxLinks {
		// Cleaning first would misread a ".." that follows a link.
		dir, base := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			path = filepath.Join(resolved, base)
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + "/" + target
		}
		path = target
	}
	return path
}

func writeContent(r *http.Request, call guest.FileCall) (any, error) {
	path := followLinks(call.Path)
	// Renaming over a file would not ask whether this user may write it.
	prefix := creatingPrefix
	existing, old, err := openRegular(path, os.O_WRONLY)
	switch {
	case err == nil:
		existing.Close()
		prefix = replacingPrefix
	case errors.Is(err, unix.ETXTBSY): // the kernel says so only once it has checked that
		prefix, old = replacingPrefix, new(syscall.Stat_t)
		err = syscall.Stat(path, old)
	case errors.Is(err, unix.ENOENT):
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), prefix)
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(fillFile(file, r.Body, call, old), file.Close()); err != nil {
		return nil, err
	}
	if err := unix.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	return statPath(r, call)
}

// fillFile takes what it can from old, the file to be replaced, which may be nil.
func fillFile(file *os.File, content io.Reader, call guest.FileCall, old *syscall.Stat_t) error {
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	for key, value := range call.Metadata {
		if err := unix.Fsetxattr(int(file.Fd()), metadataPrefix+key, []byte(value), 0); err != nil {
			return err
		}
	}
	mode := uint32(0o644)
	if old != nil {
		mode = old.Mode & 0o777
		_ = file.Chown(int(old.Uid), int(old.Gid)) // only root can give a file away
	}
	return unix.Fchmod(int(file.Fd()), modeOr(call.Mode, mode))
}
