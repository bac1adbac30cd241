package envd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"connectrpc.com/connect"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

type selection struct {
	Process struct {
		PID int    `json:"pid"`
		Tag string `json:"tag"`
	} `json:"process"`
}

func (g guest) running(ctx context.Context) ([]api.Command, error) {
	commands, err := g.client.Commands(ctx, g.session.ID)
	return slices.DeleteFunc(commands, func(c api.Command) bool { return c.ExitCode != nil || len(c.Command) == 0 }), err
}

func (g guest) find(ctx context.Context, in selection) (*api.Command, error) {
	if in.Process.Tag != "" {
		return nil, noTags()
	}
	commands, err := g.running(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(commands, func(c api.Command) bool { return c.PID == in.Process.PID })
	if i < 0 {
		return nil, rpcErrorf(connect.CodeNotFound, "no command is running with the process ID %d", in.Process.PID)
	}
	return &commands[i], nil
}

type processInfo struct {
	Config processConfig `json:"config"`
	PID    int           `json:"pid"`
}

type processList struct {
	Processes []processInfo `json:"processes,omitempty"`
}

func (g guest) listProcesses(ctx context.Context, _ *empty) (list processList, _ error) {
	commands, err := g.running(ctx)
	for _, c := range commands {
		list.Processes = append(list.Processes, processInfo{Config: processConfig{Program: c.Command[0], Args: c.Command[1:]}, PID: c.PID})
	}
	return list, err
}

type resizeRequest struct {
	selection
	Terminal terminal `json:"pty"`
}

func (g guest) resize(ctx context.Context, in *resizeRequest) (empty, error) {
	command, err := g.find(ctx, in.selection)
	if err != nil {
		return empty{}, err
	}
	return empty{}, g.client.Resize(ctx, g.session.ID, command.ID, *in.Terminal.size())
}

type inputRequest struct {
	selection
	Input struct {
		Stdin    []byte `json:"stdin"`
		Terminal []byte `json:"pty"`
	} `json:"input"`
}

func (g guest) sendInput(ctx context.Context, in *inputRequest) (empty, error) {
	command, err := g.find(ctx, in.selection)
	if err != nil {
		return empty{}, err
	}
	if !command.Stdin {
		return empty{}, rpcErrorf(connect.CodeFailedPrecondition, "process %d has no standard input: start it with the option stdin", command.PID)
	}
	input := api.Input{Writer: rand.Text()}
	for input.Data = range slices.Chunk(append(in.Input.Stdin, in.Input.Terminal...), api.MaxInputBytes) {
		if err := g.client.SendInput(ctx, g.session.ID, command.ID, input); err != nil {
			return empty{}, err
		}
		input.Offset += int64(len(input.Data))
	}
	return empty{}, nil
}

func (g guest) closeInput(ctx context.Context, in *selection) (empty, error) {
	command, err := g.find(ctx, *in)
	if err != nil {
		return empty{}, err
	}
	return empty{}, g.client.SendInput(ctx, g.session.ID, command.ID, api.Input{EOF: true})
}

type signalRequest struct {
	selection
	// Signal is a name or a number.
	Signal json.RawMessage `json:"signal"`
}

var signals = map[string]string{`"SIGNAL_SIGTERM"`: "SIGTERM", "15": "SIGTERM", `"SIGNAL_SIGKILL"`: "SIGKILL", "9": "SIGKILL"}

func (g guest) signal(ctx context.Context, in *signalRequest) (empty, error) {
	name, ok := signals[string(in.Signal)]
	if !ok {
		return empty{}, api.Errorf(api.CodeInvalid, "the signal %.40q is not SIGNAL_SIGTERM or SIGNAL_SIGKILL", in.Signal)
	}
	command, err := g.find(ctx, in.selection)
	if err != nil {
		return empty{}, err
	}
	return empty{}, g.client.Signal(ctx, g.session.ID, command.ID, name)
}
