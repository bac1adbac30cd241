package exec

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// maxQuoted bounds what an error quotes of each stream.
const maxQuoted = 4 << 10

// run runs m's command once, copies its output to out and errOut, and fills in
// m's ID and exit code. It kills the command if ctx ends.
func (m *model) run(ctx context.Context, c *client.Client, out, errOut io.Writer) error {
	command, err := c.StartCommand(base.Linger(ctx), m.SessionID, api.CommandCreate{Command: api.UnixList(m.Command), Env: api.UnixMap(m.Env)})
	if err != nil {
		return err
	}
	stdout, stderr := &tail{limit: maxQuoted}, &tail{limit: maxQuoted}
	m.ID = command.ID
	m.ExitCode, err = c.Attach(ctx, m.SessionID, m.ID, client.Stdio{Out: io.MultiWriter(stdout, out), Err: io.MultiWriter(stderr, errOut)})
	if err != nil {
		c.Abandon(ctx, m.SessionID, m.ID)
		return fmt.Errorf("%w%s", err, quote(stdout, stderr))
	}
	if !slices.Contains(m.AllowedExitCodes, m.ExitCode) {
		return fmt.Errorf("the command exited with %d, and allowed_exit_codes is %v%s", m.ExitCode, m.AllowedExitCodes, quote(stdout, stderr))
	}
	return nil
}
