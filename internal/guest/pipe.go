package guest

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Pipe is Run for a command that first reads all of in, and writes data to out.
// Either may be nil. The result's Tail has only its standard error.
func (c *Client) Pipe(ctx context.Context, create api.CommandCreate, in io.Reader, out io.Writer) (result Result, err error) {
	const keep = 8 << 10
	id := api.NewID("cmd")
	create.Stdin = in != nil
	if _, err := c.Start(ctx, id, create); err != nil {
		return result, err
	}
	defer func() {
		tidying, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = c.send(tidying, "DELETE", commandPath(id), nil, nil) // the agent drops old records anyway
	}()
	if in != nil {
		if err := c.feed(ctx, id, in); err != nil {
			return result, err
		}
	}
	for output := (api.Output{}); ; {
		if output, err = c.Output(ctx, id, output.NextOffset); err != nil {
			return result, err
		}
		// The agent waits only so long for a reader, and out may have stalled.
		if output.Dropped != 0 && out != nil {
			return result, fmt.Errorf("%d bytes of its output were lost, because they were taken too slowly: try again", output.Dropped)
		}
		for _, chunk := range output.Chunks {
			if chunk.Stream == api.Stderr || out == nil {
				result.Tail = append(result.Tail, chunk.Data...)
			} else if _, err := out.Write(chunk.Data); err != nil {
				return result, err
			}
		}
		result.Tail = result.Tail[max(0, len(result.Tail)-keep):]
		if output.ExitCode != nil {
			result.ExitCode = *output.ExitCode
			return result, nil
		}
	}
}

func (c *Client) feed(ctx context.Context, id string, in io.Reader) error {
	for offset := int64(0); ; offset += api.MaxInputBytes {
		data, err := io.ReadAll(io.LimitReader(in, api.MaxInputBytes))
		if err != nil {
			return err
		}
		ended := len(data) < api.MaxInputBytes
		if err := c.Input(ctx, id, api.Input{Offset: offset, Data: data, EOF: ended}); err != nil || ended {
			return err
		}
	}
}
