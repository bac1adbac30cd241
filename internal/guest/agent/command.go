package agent

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// command is one process that hostd asked for.
type command struct {
	api.Command
	pid    int
	output *output

	inputMu  sync.Mutex
	stdin    *os.File
	received int64
}

func startCommand(w *workload, id string, create api.CommandCreate) (*command, error) {
	user, err := findAccount(create.User)
	if err != nil {
		return nil, err
	}
	env, dir := environment(user, create.Env), cmp.Or(create.Dir, "/")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, api.Errorf(api.CodeCannotRun, "the guest has no directory %q", dir)
	}
	path, err := lookPath(create.Command[0], env["PATH"], dir)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := standardPipes()
	if err != nil {
		return nil, err
	}
	defer closeAll(theirs)
	attr := &syscall.ProcAttr{Dir: dir, Files: []uintptr{theirs[0].Fd(), theirs[1].Fd(), theirs[2].Fd()}}
	attr.Sys = &syscall.SysProcAttr{Credential: &user.Credential}
	for _, file := range theirs {
		// Opening /dev/stdout checks who owns what is behind it.
		if err := file.Chown(int(user.Uid), int(user.Gid)); err != nil {
			closeAll(ours)
			return nil, err
		}
	}
	for name, value := range api.Sorted(env) {
		attr.Env = append(attr.Env, name+"="+value)
	}

	c := &command{
		Command: api.Command{ID: id, Command: create.Command, Detached: create.Detach, StartedAt: time.Now().UTC()},
		output:  newOutput(create.Detach), stdin: ours[0],
	}
	var drained sync.WaitGroup
	drained.Add(2)
	go c.pump(api.Stdout, ours[1], drained.Done)
	go c.pump(api.Stderr, ours[2], drained.Done)
	c.pid, err = w.start(path, create.Command, attr, func(code int) {
		c.stdin.Close()
		for _, pipe := range ours[1:] {
			_ = pipe.SetReadDeadline(time.Now()) // it is closed if it reached its end
		}
		drained.Wait()
		c.output.finish(code)
	})
	if err != nil || !create.Stdin {
		c.stdin.Close()
	}
	if err != nil {
		return nil, api.Errorf(api.CodeCannotRun, "cannot run %q: %v", create.Command[0], err)
	}
	return c, nil
}

// pump records a stream until the command has exited. A process that it left
// in the background may hold the pipe for ever, so the end is what the pipe
// held at that moment, and anything later is discarded.
func (c *command) pump(stream api.Stream, pipe *os.File, drained func()) {
	defer pipe.Close()
	record := streamWriter{c.output, stream}
	if _, err := io.Copy(record, pipe); errors.Is(err, os.ErrDeadlineExceeded) && pipe.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.CopyN(record, pipe, pending(pipe))
	}
	drained()
	_, _ = io.Copy(io.Discard, pipe)
}

type streamWriter struct {
	output *output
	stream api.Stream
}

func (w streamWriter) Write(data []byte) (int, error) {
	w.output.write(w.stream, data)
	return len(data), nil
}

func pending(pipe *os.File) int64 {
	var n int
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return int64(n)
}

func (c *command) describe() api.Command {
	described := c.Command
	described.ExitCode = c.output.code()
	return described
}

func (c *command) input(in api.Input) error {
	c.inputMu.Lock()
	defer c.inputMu.Unlock()
	seen := c.received - in.Offset
	if seen < 0 {
		return api.Errorf(api.CodeInvalid, "input at offset %d would leave a gap after %d", in.Offset, c.received)
	}
	fresh := in.Data[min(seen, int64(len(in.Data))):]
	_, _ = c.stdin.Write(fresh) // a command may stop reading whenever it likes
	c.received += int64(len(fresh))
	if in.EOF {
		c.stdin.Close()
	}
	return nil
}

func (c *command) signal(name string) error {
	number := unix.SignalNum(name)
	if number == 0 {
		return api.Errorf(api.CodeInvalid, `%q is not a signal such as "SIGTERM"`, name)
	}
	if c.output.code() == nil {
		_ = unix.Kill(-c.pid, number) // it may be ending just now
	}
	return nil
}

// standardPipes returns both ends of standard input, output and error.
func standardPipes() (ours, theirs []*os.File, err error) {
	for fd := range 3 {
		reader, writer, err := os.Pipe()
		if err != nil {
			closeAll(append(ours, theirs...))
			return nil, nil, err
		}
		if fd == 0 {
			reader, writer = writer, reader
		}
		ours, theirs = append(ours, reader), append(theirs, writer)
	}
	return ours, theirs, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func environment(user account, given map[string]string) map[string]string {
	env := map[string]string{"PATH": defaultPath, "HOME": user.home}
	if user.name != "" {
		env["USER"] = user.name
	}
	for _, name := range trustVariables {
		env[name] = systemBundle
	}
	maps.Copy(env, given)
	return env
}

// lookPath searches the command's own PATH, where exec.LookPath would search the agent's.
func lookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range filepath.SplitList(path) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		candidate := filepath.Join(entry, name)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	return "", api.Errorf(api.CodeCannotRun, "cannot run %q: it is not in the guest's PATH", name)
}
