package guest

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

func commandCreateOf(c api.CommandCreate) CommandCreate {
	return CommandCreate{
		Command: c.Command, Env: c.Env, Dir: c.Dir, User: c.User,
		Stdin: c.Stdin, Detach: c.Detach, Timeout: c.Timeout, Terminal: (*TerminalSize)(c.Terminal),
	}
}

// Validate checks the request as the API does.
func (c CommandCreate) Validate() error {
	return api.CommandCreate{Command: c.Command, Env: c.Env, Timeout: c.Timeout}.Validate()
}

func (o Output) view() api.Output {
	output := api.Output{Dropped: o.Dropped, NextOffset: o.NextOffset, ExitCode: o.ExitCode, TimedOut: o.TimedOut}
	for _, chunk := range o.Chunks {
		output.Chunks = append(output.Chunks, api.Chunk(chunk))
	}
	return output
}

// ProblemOf describes any error, as api.ToProblem does.
func ProblemOf(err error) Problem {
	p := api.ToProblem(err)
	problem := Problem{Title: p.Title, Status: p.Status, Code: p.Code, Detail: p.Detail}
	for _, field := range p.Fields {
		problem.Fields = append(problem.Fields, FieldError(field))
	}
	return problem
}
