// Package exec is the cairn_exec resource.
package exec

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

const (
	// maxStdout bounds what goes into state.
	maxStdout = 1 << 20
	// maxQuoted bounds what an error quotes of each stream.
	maxQuoted = 4 << 10
)

type model struct {
	api.CommandCreate
	SessionID        string `json:"session_id"`
	CaptureOutput    bool   `json:"capture_output"`
	AllowedExitCodes []int  `json:"allowed_exit_codes"`
}

type result struct {
	ID       string  `json:"id"`
	ExitCode *int    `json:"exit_code"`
	Stdout   *string `json:"stdout"`
}

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name: "exec",
		Description: "Runs a command once in a session, and waits for it to end. A command that fails is not recorded, so the next apply runs it again. " +
			"Destroying the resource undoes nothing.",
		Attributes: attributes(),
		Unnamed:    true,
		Validate:   model.Validate,
		Create:     create,
		Read:       read,
		Update:     update,
	})
}

func create(ctx context.Context, op *base.Op[model]) error {
	m := op.Plan
	command, err := op.Client.StartCommand(ctx, m.SessionID, m.CommandCreate)
	if err != nil {
		return err
	}
	stdout, stderr := &tail{limit: maxStdout}, &tail{limit: maxQuoted}
	code, err := op.Client.Attach(ctx, m.SessionID, command.ID, client.Stdio{Out: stdout, Err: stderr})
	if err != nil {
		op.Client.Abandon(ctx, m.SessionID, command.ID)
		return fmt.Errorf("%w%s", err, quote(stdout, stderr))
	}
	if !slices.Contains(m.AllowedExitCodes, code) {
		return fmt.Errorf("the command exited with %d, and allowed_exit_codes is %v%s", code, m.AllowedExitCodes, quote(stdout, stderr))
	}
	r := result{ID: command.ID, ExitCode: &code}
	if m.CaptureOutput {
		r.Stdout = new(stdout.last(maxStdout))
		if stdout.total > maxStdout {
			op.Diagnostics.AddWarning("Output was cut short", fmt.Sprintf("The command wrote %d bytes, and stdout holds the last %d.", stdout.total, maxStdout))
		}
	}
	op.Save(&r)
	return nil
}

// read does nothing on a refresh: a command that has run stays run.
func read(ctx context.Context, op *base.Op[model]) error {
	if !op.Importing || op.Prior.SessionID != "" {
		return nil
	}
	ref, id, ok := strings.Cut(op.ID, "/")
	if !ok {
		return fmt.Errorf("%q is not of the form SESSION/COMMAND_ID", op.ID)
	}
	session, err := op.Client.Sessions.Get(ctx, ref)
	if err != nil {
		return err
	}
	commands, err := op.Client.Commands(ctx, session.ID)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(commands, func(c api.Command) bool { return c.ID == id && c.ExitCode != nil })
	if i < 0 {
		return fmt.Errorf("session %q remembers no finished command %q", session.Name, id)
	}
	op.Save(&model{SessionID: session.ID}, &commands[i])
	return nil
}

// update has nothing to tell hostd: allowed_exit_codes judges only the next run.
func update(context.Context, *base.Op[model]) error { return nil }
