package agent

import (
	"cmp"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	killedCode = 128 + int(unix.SIGKILL)
	// endOfFile is Ctrl-D, which is as near as a terminal comes to closing its input.
	endOfFile = 4
)

// command is one process that hostd asked for.
type command struct {
	guest.Command
	tree    tree
	streams *streams
	output  *output

	inputMu  sync.Mutex
	received map[string]int64 // by writer
}

func startCommand(w *workload, id string, create guest.CommandCreate) (*command, error) {
	user, err := findAccount(create.User)
	if err != nil {
		return nil, err
	}
	env, dir := environment(user, create), cmp.Or(create.Dir, "/")
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, api.Errorf(api.CodeCannotRun, "the guest has no directory %q", dir)
	}
	path, err := lookPath(create.Command[0], env["PATH"], dir)
	if err != nil {
		return nil, err
	}
	streams, err := openStreams(create.Terminal, user)
	if err != nil {
		return nil, err
	}
	defer closeAll(streams.theirs)

	terminal := create.Terminal != nil
	attr := &syscall.ProcAttr{Dir: dir, Sys: &syscall.SysProcAttr{Credential: &user.Credential, Setctty: terminal}}
	for _, file := range streams.theirs {
		attr.Files = append(attr.Files, file.Fd())
	}
	for name, value := range api.Sorted(env) {
		attr.Env = append(attr.Env, name+"="+value)
	}
	c := &command{streams: streams, output: newOutput(create.Detach), received: map[string]int64{}, Command: guest.Command{
		ID: id, Command: create.Command, Detached: create.Detach, StartedAt: time.Now().UTC(),
		User: cmp.Or(user.name, strconv.Itoa(int(user.Uid))), Stdin: create.Stdin || terminal, Terminal: terminal,
	}}
	exited := make(chan int, 1)
	if c.PID, c.tree, err = w.start(path, create.Command, attr, func(code int) { exited <- code }); err != nil {
		streams.close()
		return nil, api.Errorf(api.CodeCannotRun, "cannot run %q as %s in %s: %v", create.Command[0], c.User, dir, err)
	}
	if !c.Stdin {
		streams.input.Close()
	}
	go c.supervise(exited, create.Timeout.Value())
	return c, nil
}

// supervise records the command's output, and then how it ended.
func (c *command) supervise(exited <-chan int, timeout time.Duration) {
	finish := c.streams.record(c.output)
	var expired atomic.Bool
	stopTimer := func() bool { return false }
	if timeout > 0 {
		stopTimer = time.AfterFunc(timeout, func() {
			expired.Store(true)
			c.send(unix.SIGKILL)
		}).Stop
	}
	code := <-exited
	stopTimer()
	finish()
	c.output.finish(code, expired.Load() && code == killedCode)
}

func (c *command) describe() guest.Command { return c.output.describe(c.Command) }

func (c *command) input(in guest.Input) error {
	c.inputMu.Lock()
	defer c.inputMu.Unlock()
	seen := c.received[in.Writer] - in.Offset
	if seen < 0 {
		return api.Errorf(api.CodeInvalid, "input at offset %d would leave a gap after %d", in.Offset, c.received[in.Writer])
	}
	fresh := in.Data[min(seen, int64(len(in.Data))):]
	c.received[in.Writer] += int64(len(fresh))
	if in.EOF && c.Terminal {
		// The first only ends a line that has no line break.
		fresh = append(fresh, endOfFile, endOfFile)
	}
	_, _ = c.streams.input.Write(fresh) // a command may stop reading whenever it likes
	if in.EOF && !c.Terminal {
		c.streams.input.Close()
	}
	return nil
}

func (c *command) resize(size guest.TerminalSize) error {
	if !c.Terminal {
		return api.Errorf(api.CodeInvalid, "command %s has no terminal", c.ID)
	}
	_ = setSize(c.streams.input, size) // it is closed once the command has ended
	return nil
}

func (c *command) signal(name string) error {
	number := unix.SignalNum(name)
	if number == 0 {
		return api.Errorf(api.CodeInvalid, `%q is not a signal such as "SIGTERM"`, name)
	}
	if c.output.code() == nil {
		c.send(number)
	}
	return nil
}

// send ignores failures, as the command may be ending just now.
func (c *command) send(signal unix.Signal) {
	if signal == unix.SIGKILL {
		_ = c.tree.kill()
	}
	_ = unix.Kill(-c.PID, signal)
}
