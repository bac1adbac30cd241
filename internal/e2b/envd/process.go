package envd

import (
	"context"
	"fmt"
	"path"
	"time"

	"connectrpc.com/connect"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

type processConfig struct {
	Program string            `json:"cmd"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"envs,omitempty"`
	Dir     string            `json:"cwd,omitempty"`
}

type terminal struct {
	Size struct {
		Columns uint16 `json:"cols"`
		Rows    uint16 `json:"rows"`
	} `json:"size"`
}

func (t *terminal) size() *api.TerminalSize {
	if t == nil {
		return nil
	}
	return &api.TerminalSize{Rows: t.Size.Rows, Columns: t.Size.Columns}
}

type startRequest struct {
	Process  processConfig `json:"process"`
	Terminal *terminal     `json:"pty"`
	Tag      string        `json:"tag"`
	Stdin    *bool         `json:"stdin"`
}

// processEvent has one of its members.
type processEvent struct {
	Start     *processStart     `json:"start,omitempty"`
	Data      map[string][]byte `json:"data,omitempty"` // by stream
	End       *processEnd       `json:"end,omitempty"`
	KeepAlive *empty            `json:"keepalive,omitempty"`
}

type processStart struct {
	PID int `json:"pid"`
}

type processEnd struct {
	ExitCode int    `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

type processMessage struct {
	Event processEvent `json:"event"`
}

func noTags() error {
	return rpcErrorf(connect.CodeUnimplemented, "a command in Cairn has no tag: use its process ID")
}

func (g guest) start(ctx context.Context, in *startRequest, out *connect.ServerStream[processMessage]) error {
	if in.Tag != "" {
		return noTags()
	}
	dir, err := g.directory(ctx, in.Process.Dir)
	if err != nil {
		return err
	}
	create := api.CommandCreate{
		Command: append([]string{in.Process.Program}, in.Process.Args...), Env: in.Process.Env, Dir: dir, User: g.user,
		Stdin: in.Stdin == nil || *in.Stdin, Terminal: in.Terminal.size(),
	}
	if shell := g.session.Labels[sandbox.LabelShell]; shell != "" && in.Process.Program == sandbox.Bash {
		create.Command[0] = shell
	}
	// The call's deadline ends the command. A connection that merely breaks does not.
	if deadline, ok := ctx.Deadline(); ok {
		create.Timeout = api.Duration(max(time.Until(deadline), time.Millisecond).String())
	}
	command, err := g.client.StartCommand(ctx, g.session.ID, create)
	if err != nil {
		return err
	}
	return g.relay(ctx, command, 0, out)
}

// directory returns where a command starts. The usual cases ask nothing of the guest.
func (g guest) directory(ctx context.Context, asked string) (string, error) {
	switch {
	case path.IsAbs(asked):
		return asked, nil
	case asked == "" && g.user == g.session.Labels[sandbox.LabelUser]:
		return g.session.Labels[sandbox.LabelDir], nil
	}
	entry, err := g.files.Stat(ctx, g.ref(asked))
	switch {
	case err == nil:
		return entry.Path, nil
	case !api.HasCode(err, api.CodeFileNotFound):
		return "", err
	case asked == "":
		return "/", nil // the user has no home
	}
	return "", api.Errorf(api.CodeInvalid, "cwd: %v", err)
}

func (g guest) attach(ctx context.Context, in *selection, out *connect.ServerStream[processMessage]) error {
	command, err := g.find(ctx, *in)
	if err != nil {
		return err
	}
	return g.relay(ctx, command, command.OutputBytes, out)
}

// relay sends a command's output from offset on, and then how it ended.
func (g guest) relay(ctx context.Context, command *api.Command, offset int64, out *connect.ServerStream[processMessage]) error {
	if err := out.Send(&processMessage{processEvent{Start: &processStart{command.PID}}}); err != nil {
		return err
	}
	for {
		output, err := g.client.Output(ctx, g.session.ID, command.ID, offset)
		if err != nil {
			return err
		}
		for _, event := range eventsOf(output, command.Terminal) {
			if err := out.Send(&processMessage{event}); err != nil {
				return err
			}
		}
		if output.TimedOut {
			return rpcErrorf(connect.CodeDeadlineExceeded, "the command timed out, and was killed")
		} else if output.ExitCode != nil {
			return nil
		}
		offset = output.NextOffset
	}
}

func eventsOf(output *api.Output, terminal bool) (events []processEvent) {
	add := func(stream api.Stream, data []byte) {
		if terminal {
			stream = "pty"
		}
		events = append(events, processEvent{Data: map[string][]byte{string(stream): data}})
	}
	if output.Dropped > 0 {
		add(api.Stderr, fmt.Appendf(nil, "cairn: %d bytes of earlier output were dropped\n", output.Dropped))
	}
	for _, chunk := range output.Chunks {
		add(chunk.Stream, chunk.Data)
	}
	switch code := output.ExitCode; {
	case code != nil && !output.TimedOut:
		end := &processEnd{ExitCode: *code, Exited: true, Status: fmt.Sprintf("exit status %d", *code)}
		if *code != 0 {
			end.Error = end.Status
		}
		events = append(events, processEvent{End: end})
	case len(events) == 0:
		events = append(events, processEvent{KeepAlive: &empty{}})
	}
	return events
}
