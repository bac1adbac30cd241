// Package exec is the cairn_exec resource and action.
package exec

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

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
	m, stdout := op.Plan, &tail{limit: api.MaxExecBytes}
	if err := m.run(ctx, op.Client, stdout, io.Discard); err != nil {
		return err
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
