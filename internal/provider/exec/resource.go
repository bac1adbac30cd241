// Package exec is the cairn_exec resource.
package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// maxQuoted bounds what an error quotes of each stream.
const maxQuoted = 4 << 10

type model struct {
	api.Exec
	api.ExecInputs
}

// New returns the resource.
func New() resource.Resource {
	return base.New(base.Kind[model]{
		Name: "exec",
		Description: "Runs a command once in a session, and waits for it to end. A command that fails is not recorded, so the next apply runs it again. " +
			"A refresh does not wake the session. Destroying the resource undoes nothing.",
		Attributes: attributes(),
		Unnamed:    true,
		Validate:   model.Validate,
		Create:     create,
		Read:       read,
		Update:     update,
		Delete:     func(ctx context.Context, op *base.Op[model]) error { return op.Client.Execs().Delete(ctx, op.ID) },
	})
}

func create(ctx context.Context, op *base.Op[model]) error {
	m := op.Plan
	command, err := op.Client.StartCommand(base.Linger(ctx), m.SessionID, api.CommandCreate{Command: api.UnixList(m.Command), Env: api.UnixMap(m.Env)})
	if err != nil {
		return err
	}
	stdout, stderr := &tail{limit: api.MaxExecBytes}, &tail{limit: maxQuoted}
	m.ID = command.ID
	if m.ExitCode, err = op.Client.Attach(ctx, m.SessionID, m.ID, client.Stdio{Out: stdout, Err: stderr}); err != nil {
		op.Client.Abandon(ctx, m.SessionID, m.ID)
		return fmt.Errorf("%w%s", err, quote(stdout, stderr))
	}
	if !slices.Contains(m.AllowedExitCodes, m.ExitCode) {
		return fmt.Errorf("the command exited with %d, and allowed_exit_codes is %v%s", m.ExitCode, m.AllowedExitCodes, quote(stdout, stderr))
	}
	record := api.ExecCreate{Exec: m.Exec, Detail: api.ExecDetail{ExecInputs: m.ExecInputs}}
	if m.CaptureOutput {
		record.Detail.Output = stdout.last(api.MaxExecBytes)
		if stdout.total > api.MaxExecBytes {
			op.Diagnostics.AddWarning("Output was cut short", fmt.Sprintf("The command wrote %d bytes, and stdout holds the last %d.", stdout.total, api.MaxExecBytes))
		}
	}
	save(op, record.Exec, record.Detail)
	// An error would taint the resource, and so run the command again.
	if _, err := op.Client.Execs().Create(base.Linger(ctx), record); err != nil {
		op.Diagnostics.AddWarning("The command ran, but cannot be imported", fmt.Sprintf("hostd did not record it: %v", err))
	}
	return nil
}

func save(op *base.Op[model], exec api.Exec, detail api.ExecDetail) {
	result := struct {
		ExitCode *int    `json:"exit_code"`
		Stdout   *string `json:"stdout"`
	}{ExitCode: &exec.ExitCode}
	if exec.CaptureOutput {
		result.Stdout = new(asText(detail.Output))
	}
	op.Save(&exec, &detail, &result)
}

// read changes nothing on a refresh: a command that has run stays run, for as
// long as its session exists.
func read(ctx context.Context, op *base.Op[model]) error {
	if !op.Importing {
		_, err := op.Client.Sessions.Get(ctx, op.Prior.SessionID)
		return err
	}
	exec, err := op.Client.Execs().Get(ctx, op.ID)
	if err != nil {
		return err
	}
	detail, err := op.Client.ExecDetail(ctx, op.ID)
	if err != nil {
		return fmt.Errorf("reading its command and output: %w", err)
	}
	save(op, *exec, *detail)
	return nil
}

// update runs nothing: allowed_exit_codes judges only the next run.
func update(ctx context.Context, op *base.Op[model]) error {
	if _, err := op.Client.Execs().Update(ctx, op.ID, api.ExecUpdate{AllowedExitCodes: op.Plan.AllowedExitCodes}); !op.NotFound(err) {
		return err
	}
	return nil
}
