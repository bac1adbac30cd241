package agent

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// A fileOperation has its paths resolved, and runs with its user's permissions.
type fileOperation func(r *http.Request, call guest.FileCall) (any, error)

func (s *server) serveFiles(mux *http.ServeMux) {
	for name, operation := range map[string]fileOperation{
		"stat": statPath, "list": listDirectory, "mkdir": makeDirectory, "move": movePath, "remove": removePath,
		"watch": s.watches.begin, "events": s.watches.events, "unwatch": s.watches.end,
	} {
		mux.Handle("POST /v1/files/"+name, handler(operation.run))
	}
	mux.Handle("POST /v1/files/write", handler(func(r *http.Request) (any, error) {
		entry, err := fileOperation(writeContent).run(r)
		// Answering before the end of the body would reset the connection, and lose the cause.
		_, _ = io.Copy(io.Discard, r.Body)
		return entry, err
	}))
	mux.HandleFunc("POST /v1/files/read", func(w http.ResponseWriter, r *http.Request) {
		read := func(_ *http.Request, call guest.FileCall) (any, error) { return nil, readContent(w, call) }
		if _, err := fileOperation(read).run(r); err != nil {
			refuse(w, err)
		}
	})
}

func (operation fileOperation) run(r *http.Request) (any, error) {
	var call guest.FileCall
	if err := json.Unmarshal([]byte(r.URL.Query().Get("call")), &call); err != nil {
		return nil, err
	}
	if call.Path == "" {
		return operation(r, call)
	}
	user, err := findAccount(call.User)
	if err != nil {
		return nil, err
	}
	call.Path, call.To = user.expand(call.Path), user.expand(call.To)
	leave, err := user.enter()
	defer leave()
	if err != nil {
		return nil, err
	}
	reply, err := operation(r, call)
	return reply, fileProblem(call.Path, err)
}

func (a account) expand(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~"); inHome {
		return filepath.Join(a.home, rest)
	}
	return filepath.Clean(path)
}

// enter makes the kernel treat this goroutine's file operations as the account's,
// until leave. Unlike those of package syscall, these calls change only one thread.
func (a account) enter() (leave func(), err error) {
	if a.Uid == 0 && a.Gid == 0 {
		return func() {}, nil
	}
	groups := make([]int, len(a.Groups))
	for i, gid := range a.Groups {
		groups[i] = int(gid)
	}
	runtime.LockOSThread()
	leave = func() {
		// A thread that stays locked ends with its goroutine.
		if errors.Join(unix.Setfsuid(0), unix.Setfsgid(0), unix.Setgroups(nil)) == nil {
			runtime.UnlockOSThread()
		}
	}
	return leave, errors.Join(unix.Setgroups(groups), unix.Setfsgid(int(a.Gid)), unix.Setfsuid(int(a.Uid)))
}

// fileProblem gives the kernel's error its code. It names path, as the error may name a temporary file.
func fileProblem(path string, err error) error {
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		return err
	}
	code := api.CodeInvalid
	switch errno {
	case unix.ENOENT:
		code = api.CodeFileNotFound
	case unix.EEXIST:
		code = api.CodeFileExists
	case unix.ENOTDIR:
		code = api.CodeNotDirectory
	case unix.EISDIR:
		code = api.CodeIsDirectory
	case unix.ENOTEMPTY:
		code = api.CodeNotEmpty
	case unix.EACCES, unix.EPERM, unix.EROFS:
		code = api.CodePermissionDenied
	case unix.ENOSPC, unix.EDQUOT:
		code = api.CodeDiskFull
	case unix.EIO, unix.ENOMEM, unix.EMFILE, unix.ENFILE:
		code = api.CodeGuestFailed
	}
	return api.Errorf(code, "%q in the guest: %v", path, errno)
}

// modeOr reads an octal mode, which hostd has checked.
func modeOr(text string, otherwise uint32) uint32 {
	if mode, err := strconv.ParseUint(text, 8, 12); err == nil {
		return uint32(mode)
	}
	return otherwise
}

func statPath(_ *http.Request, call guest.FileCall) (any, error) {
	return newDescriber().describe(call.Path)
}

func makeDirectory(r *http.Request, call guest.FileCall) (any, error) {
	if err := os.MkdirAll(filepath.Dir(call.Path), 0o755); err != nil {
		return nil, err
	}
	mode := modeOr(call.Mode, 0o755)
	if err := unix.Mkdir(call.Path, mode); err != nil {
		return nil, err
	}
	// A mode that was asked for is not subject to the umask.
	if call.Mode != "" {
		if err := unix.Chmod(call.Path, mode); err != nil {
			return nil, err
		}
	}
	return statPath(r, call)
}

func movePath(_ *http.Request, call guest.FileCall) (any, error) {
	if _, err := os.Lstat(call.Path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(call.To), 0o755); err != nil {
		return nil, fileProblem(call.To, err)
	}
	if err := unix.Rename(call.Path, call.To); err != nil {
		return nil, fileProblem(call.Path+" to "+call.To, err)
	}
	return newDescriber().describe(call.To)
}

func removePath(_ *http.Request, call guest.FileCall) (any, error) {
	if call.Path == "/" {
		return nil, api.Errorf(api.CodeInvalid, "the guest's root cannot be removed: name what is in it")
	}
	err := os.Remove(call.Path)
	if call.Recursive && errors.Is(err, unix.ENOTEMPTY) {
		err = os.RemoveAll(call.Path)
	}
	return nil, err
}
