package guest

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func commandPath(id string) string { return "/v1/commands/" + url.PathEscape(id) }

// Start starts a command, or returns the one that already has this ID.
func (c *Client) Start(ctx context.Context, id string, create api.CommandCreate) (api.Command, error) {
	var command Command
	err := c.call(ctx, "PUT", commandPath(id), commandCreateOf(create), &command)
	return api.Command(command), err
}

// Commands lists those that run, and those that ended lately.
func (c *Client) Commands(ctx context.Context) (commands []api.Command, err error) {
	var listed []Command
	err = c.send(ctx, "GET", "/v1/commands", nil, &listed)
	for _, command := range listed {
		commands = append(commands, api.Command(command))
	}
	return commands, err
}

// Output waits a while for what a command wrote from offset on.
func (c *Client) Output(ctx context.Context, id string, offset int64) (api.Output, error) {
	var output Output
	err := c.receive(ctx, "GET", fmt.Sprintf("%s/output?offset=%d", commandPath(id), offset), nil, func(frame []byte) (err error) {
		output, err = parseOutput(frame)
		return err
	})
	return output.view(), err
}

// Input feeds a command.
func (c *Client) Input(ctx context.Context, id string, input api.Input) error {
	head := Input(input)
	head.Data = nil
	var frame bytes.Buffer
	if err := writeFrame(&frame, head, input.Data); err != nil {
		return err
	}
	return c.send(ctx, "POST", commandPath(id)+"/input", &frame, nil)
}

// Signal signals a command's process group.
func (c *Client) Signal(ctx context.Context, id string, signal api.Signal) error {
	return c.call(ctx, "POST", commandPath(id)+"/signal", Signal(signal), nil)
}

// Resize changes the size of a command's terminal.
func (c *Client) Resize(ctx context.Context, id string, size api.TerminalSize) error {
	return c.call(ctx, "POST", commandPath(id)+"/resize", TerminalSize(size), nil)
}

// Result is how a command ended.
type Result struct {
	ExitCode int
	// Tail is the end of its output, both streams together.
	Tail []byte
}

// Follow reads a command's output until it ends. It returns what it has read
// even with an error.
func (c *Client) Follow(ctx context.Context, id string) (result Result, err error) {
	const keep = 8 << 10
	for offset := int64(0); ; {
		output, err := c.Output(ctx, id, offset)
		if err != nil {
			return result, err
		}
		for _, chunk := range output.Chunks {
			result.Tail = append(result.Tail, chunk.Data...)
		}
		result.Tail = result.Tail[max(0, len(result.Tail)-keep):]
		if output.ExitCode != nil {
			result.ExitCode = *output.ExitCode
			return result, nil
		}
		offset = output.NextOffset
	}
}

// Run runs one of hostd's own commands to its end, and leaves no record of it.
func (c *Client) Run(ctx context.Context, create api.CommandCreate) (Result, error) {
	id := api.NewID("cmd")
	if _, err := c.Start(ctx, id, create); err != nil {
		return Result{}, err
	}
	result, err := c.Follow(ctx, id)
	tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = c.send(tidying, "DELETE", commandPath(id), nil, nil) // the agent drops old records anyway
	return result, err
}
