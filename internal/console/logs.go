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
	Console   bool
	Stretches []stretch
	Cut       bool
}

// A stretch is what the guest printed, or else hostd's notice of a loss, which the guest must not be able to imitate.
type stretch struct {
	Text   string
	Notice bool
}

// show keeps the last logBytes of an output. In the console's, standard error is hostd's.
func (d *logData) show(output *api.Output) {
	var runs []api.Chunk
	for _, chunk := range output.Chunks {
		// A chunk may end within a character, or a colour.
		if n := len(runs); n > 0 && (!d.Console || runs[n-1].Stream == chunk.Stream) {
			runs[n-1].Data = append(runs[n-1].Data, chunk.Data...)
		} else {
			runs = append(runs, chunk)
		}
	}
	room := logBytes
	for i := len(runs) - 1; i >= 0 && room > 0; i-- {
		text := runs[i].Data[max(0, len(runs[i].Data)-room):]
		room -= len(text)
		d.Stretches = append(d.Stretches, stretch{preview.Lines(colours.ReplaceAll(text, nil)), d.Console && runs[i].Stream == api.Stderr})
	}
	d.Cut = room == 0
	if !d.Cut && output.Dropped > 0 {
		d.Stretches = append(d.Stretches, stretch{"Earlier output is no longer kept.\n", true})
	}
	slices.Reverse(d.Stretches)
}

// logs wakes no session. Reading a workload's output counts as use, so only the console's updates by itself
// where that would keep a session from pausing.
func (v *visit) logs() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	data := logData{Console: v.query("of") == "console"}
	var output *api.Output
	switch {
	case data.Console:
		output, err = v.api.Console(v.ctx, s.ID, 0)
	case s.State == api.SessionRunning:
		output, err = v.workloadLog(s)
	}
	if err != nil {
		return err
	}
	if output != nil {
		data.show(output)
	}
	return v.showTab("logs", s, data.Console || s.IdleTimeout == "", data)
}

func (v *visit) workloadLog(s *api.Session) (*api.Output, error) {
	commands, err := v.api.Commands(v.ctx, s.ID)
	i := slices.IndexFunc(commands, func(c api.Command) bool { return c.ID == api.WorkloadID })
	// Asking for output that is not there would wait for some.
	if err != nil || i < 0 || commands[i].OutputBytes <= 0 {
		return nil, err
	}
	return v.api.Output(v.ctx, s.ID, api.WorkloadID, max(0, commands[i].OutputBytes-logBytes))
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
