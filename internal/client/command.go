package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Stdio connects a command in a guest to the caller. A nil In gives it no
// input, and a nil Out or Err discards that stream.
type Stdio struct {
	In       io.Reader
	Out, Err io.Writer
	// KeepOpen leaves the command's input open when In ends, for a later caller.
	KeepOpen bool
}

// ErrTimedOut comes with the exit code of a command that its Timeout ended.
var ErrTimedOut = errors.New("the command timed out, and was killed")

// StartCommand starts a process in a session, once.
func (c *Client) StartCommand(ctx context.Context, session string, create api.CommandCreate) (*api.Command, error) {
	return post[api.Command](ctx, c, create, "sessions", session, "commands")
}

// Commands lists the commands that a session's guest remembers.
func (c *Client) Commands(ctx context.Context, session string) ([]api.Command, error) {
	return list[api.Command](ctx, c, nil, "sessions", session, "commands")
}

// Output waits a while for what a command wrote from offset on.
func (c *Client) Output(ctx context.Context, session, id string, offset int64) (*api.Output, error) {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}}
	return get[api.Output](ctx, c, query, "sessions", session, "commands", id, "output")
}

// SendInput blocks while the command is not reading.
func (c *Client) SendInput(ctx context.Context, session, id string, input api.Input) error {
	return c.tell(ctx, session, id, "input", input)
}

// Signal sends a signal, named as in "SIGTERM", to a command's process group.
func (c *Client) Signal(ctx context.Context, session, id, name string) error {
	return c.tell(ctx, session, id, "signal", api.Signal{Name: name})
}

// Resize changes the size of a command's terminal.
func (c *Client) Resize(ctx context.Context, session, id string, size api.TerminalSize) error {
	return c.tell(ctx, session, id, "resize", size)
}

// Console returns what a session's VMs have printed from offset on. It does not wait.
func (c *Client) Console(ctx context.Context, session string, offset int64) (*api.Output, error) {
	return get[api.Output](ctx, c, url.Values{"offset": {strconv.FormatInt(offset, 10)}}, "sessions", session, "console")
}

func (c *Client) tell(ctx context.Context, session, id, what string, body any) error {
	path := []string{"sessions", session, "commands", id, what}
	return c.do(ctx, &request{method: http.MethodPost, path: path, body: body}, nil)
}

// Run runs a command to its end. An exit code other than 0 is not an error.
// If Run gives up early, as when ctx ends, it kills the command.
func (c *Client) Run(ctx context.Context, session string, create api.CommandCreate, stdio Stdio) (exitCode int, err error) {
	create.Stdin = stdio.In != nil
	command, err := c.StartCommand(ctx, session, create)
	if err != nil {
		return 0, err
	}
	exitCode, err = c.Attach(ctx, session, command.ID, stdio)
	if err != nil && !errors.Is(err, ErrTimedOut) {
		c.Abandon(ctx, session, command.ID)
	}
	return exitCode, err
}

// Abandon tries briefly to kill a command, even if ctx has ended. A command
// that nobody reads would otherwise block on its output for good.
func (c *Client) Abandon(ctx context.Context, session, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = c.Signal(ctx, session, id, "SIGKILL") // the caller has a better error to report
}

// Attach relays a command's input and output until it ends, and returns its
// exit code. A Read of stdio.In may still be pending when it returns.
func (c *Client) Attach(ctx context.Context, session, id string, stdio Stdio) (exitCode int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if stdio.In != nil {
		go func() {
			if err := c.feed(ctx, session, id, stdio); err != nil {
				cancel(fmt.Errorf("sending standard input: %w", err))
			}
		}()
	}
	for offset := int64(0); ; {
		output, err := c.Output(ctx, session, id, offset)
		if err != nil {
			return 0, err
		}
		if err := stdio.write(output); err != nil {
			return 0, fmt.Errorf("writing the command's output: %w", err)
		}
		if output.ExitCode != nil && output.TimedOut {
			return *output.ExitCode, ErrTimedOut
		} else if output.ExitCode != nil {
			return *output.ExitCode, nil
		}
		offset = output.NextOffset
	}
}

func (s Stdio) write(output *api.Output) error {
	if output.Dropped > 0 && s.Err != nil {
		if _, err := fmt.Fprintf(s.Err, "cairn: %d bytes of earlier output were dropped\n", output.Dropped); err != nil {
			return err
		}
	}
	for _, chunk := range output.Chunks {
		w := s.Out
		if chunk.Stream == api.Stderr {
			w = s.Err
		}
		if w == nil {
			continue
		}
		if _, err := w.Write(chunk.Data); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) feed(ctx context.Context, session, id string, stdio Stdio) error {
	writer, buffer := rand.Text(), make([]byte, api.MaxInputBytes)
	for offset := int64(0); ; {
		n, err := stdio.In.Read(buffer)
		eof := errors.Is(err, io.EOF)
		if err != nil && !eof {
			return err
		}
		input := api.Input{Writer: writer, Offset: offset, Data: buffer[:n], EOF: eof && !stdio.KeepOpen}
		if err := c.SendInput(ctx, session, id, input); err != nil || eof {
			return err
		}
		offset += int64(n)
	}
}
