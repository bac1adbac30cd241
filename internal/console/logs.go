package console

import (
	"regexp"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/preview"
)

// logBytes is how much of the end of a log is shown.
const logBytes = 64 << 10

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

type logData struct {
	// Console is true for the kernel's messages, and false for the workload's output.
	Console bool
	Text    string
	Cut     bool
}

// logs wakes no session. Reading a workload's output counts as use, so only the console's updates by itself
// where that would keep a session from pausing.
func (v *visit) logs() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	data := logData{Console: v.query("of") == "console"}
	var chunks []api.Chunk
	switch {
	case data.Console:
		chunks, err = v.consoleLog(s)
	case s.State == api.SessionRunning:
		chunks, err = v.workloadLog(s)
	}
	if err != nil {
		return err
	}
	var text []byte
	for _, chunk := range chunks {
		text = append(text, chunk.Data...)
	}
	data.Cut = len(text) >= logBytes
	data.Text = preview.Lines(colours.ReplaceAll(text[max(0, len(text)-logBytes):], nil))
	return v.showTab("logs", s, data.Console || s.IdleTimeout == "", data)
}

func (v *visit) consoleLog(s *api.Session) ([]api.Chunk, error) {
	output, err := v.api.Console(v.ctx, s.ID, 0)
	if err != nil {
		return nil, err
	}
	return output.Chunks, nil
}

func (v *visit) workloadLog(s *api.Session) ([]api.Chunk, error) {
	commands, err := v.api.Commands(v.ctx, s.ID)
	i := slices.IndexFunc(commands, func(c api.Command) bool { return c.ID == api.WorkloadID })
	// Asking for output that is not there would wait for some.
	if err != nil || i < 0 || commands[i].OutputBytes <= 0 {
		return nil, err
	}
	output, err := v.api.Output(v.ctx, s.ID, api.WorkloadID, max(0, commands[i].OutputBytes-logBytes))
	if err != nil {
		return nil, err
	}
	return output.Chunks, nil
}

// egress reads the whole log, which the gateway keeps short, to show its end first.
func (v *visit) egress() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	entries, err := v.api.Egress(v.ctx, s.ID)
	if err != nil {
		return err
	}
	slices.Reverse(entries)
	shown, next := pageOf(entries, v.query("cursor"), pageSize)
	return v.showTab("egress", s, true, listed[api.EgressEntry]{shown, next})
}
