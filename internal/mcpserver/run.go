package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

const (
	defaultSeconds, maxSeconds = 120, 3600
	// startGrace is how long a cancelled call still waits to learn which command it must kill.
	startGrace = 10 * time.Second
	// guestGrace is how long a guest may overrun a command's time-out, which it counts itself.
	guestGrace = 2 * time.Minute
)

type runInput struct {
	Target
	Command string `json:"command" jsonschema:"A script for /bin/sh"`
	Dir     string `json:"dir,omitempty" jsonschema:"The working directory. The default is the image's"`
	User    string `json:"user,omitempty" jsonschema:"Who runs it. The default is the image's user"`
	Stdin   string `json:"stdin,omitempty" jsonschema:"Its standard input"`
	Seconds int    `json:"timeout_seconds,omitempty" jsonschema:"When to kill it. The default is 120, and the most 3600"`
}

type runOutput struct {
	ExitCode  int    `json:"exit_code"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	TimedOut  bool   `json:"timed_out,omitempty"`
	Truncated bool   `json:"truncated,omitempty" jsonschema:"The middle of a stream was left out"`
	Holds     []hold `json:"holds,omitempty"`
}

func (s *server) offerRun() {
	offer(s, "run", changes|destroys|reachesOut, "Run a shell command in a session, and wait for it to end. Each call has a new shell. "+
		"Of each stream you get the first 8 KiB and the last 16 KiB, as text: send long or binary output to a file.", s.run)
}

func (s *server) run(ctx context.Context, in runInput) (runOutput, error) {
	if in.Seconds < 0 || in.Seconds > maxSeconds {
		return runOutput{}, api.Errorf(api.CodeInvalid, "timeout_seconds is %d: choose from 1 to %d", in.Seconds, maxSeconds)
	}
	session, timeout := s.session(in.Target), time.Duration(cmp.Or(in.Seconds, defaultSeconds))*time.Second
	command, err := s.start(ctx, session, api.CommandCreate{
		Command: []string{"/bin/sh", "-c", in.Command}, Dir: in.Dir, User: in.User, Stdin: in.Stdin != "", Timeout: api.Duration(timeout.String()),
	})
	if err != nil {
		return runOutput{}, err
	}
	var stdout, stderr excerpt
	stdio := client.Stdio{Out: &stdout, Err: &stderr}
	if in.Stdin != "" {
		stdio.In = strings.NewReader(in.Stdin)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout+guestGrace)
	defer cancel()
	code, err := s.Client.Attach(ctx, session, command.ID, stdio)
	timedOut := errors.Is(err, client.ErrTimedOut)
	if err != nil && !timedOut {
		s.Client.Abandon(ctx, session, command.ID)
		return runOutput{}, fmt.Errorf("the command started, but its end was not seen, so check what it did before you run it again: %w", err)
	}
	out := runOutput{ExitCode: code, Stdout: stdout.String(), Stderr: stderr.String(), TimedOut: timedOut, Truncated: stdout.omitted+stderr.omitted > 0}
	// A program may hide that its write was held. Failing to ask must not lose its result.
	if after, err := s.Client.Sessions.Get(ctx, session); err == nil {
		out.Holds = some(after.Holds, holdOf)
	}
	return out, nil
}

func (s *server) start(ctx context.Context, session string, create api.CommandCreate) (*api.Command, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	starting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(startGrace, cancel) })()
	return s.Client.StartCommand(starting, session, create)
}
