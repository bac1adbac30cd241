package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) printDrill(d *api.Drill, format string) error {
	switch format {
	case formatJSON:
		return a.printJSON(d)
	case formatJUnit:
		return writeJUnit(a.out, d)
	}
	return a.printDrillTable(d)
}

func (a *app) printDrillTable(d *api.Drill) error {
	b := d.Baseline
	if b == nil {
		return nil // nothing ran, and the command's error says why
	}
	rows := [][]string{{"CASE", "EFFECTS", "RESULT", "RECOVERED", "THE AGENT WAS TOLD"}}
	rows = append(rows, []string{"baseline", strconv.Itoa(b.Effects), "", "", toldBriefly(*b)})
	notes := append([]string{"", "In the baseline, the agent " + agentEnding(*b) + "."}, indented(toldFully(*b))...)
	if d.State == api.DrillInconclusive && d.Control == nil && b.Output != "" {
		notes = append(append(notes, "It last printed:"), indented(outputLines(*b))...)
	}
	notes = append(notes, "")
	add := func(name string, c api.DrillCase, noteworthy bool) {
		row := []string{name, "", "not applicable", "", ""}
		if c.Result != api.ResultNotApplicable {
			row = []string{name, strconv.Itoa(c.Effects), string(c.Result), recovery(c), toldBriefly(c.DrillRun)}
		}
		rows = append(rows, row)
		if noteworthy && c.Detail != "" {
			notes = append(notes, name+": "+c.Detail)
		}
	}
	if c := d.Control; c != nil {
		add(controlName, *c, c.Result != api.ResultDuplicate)
	}
	for _, c := range d.Cases {
		add(caseName(c), c, true)
	}
	for _, warning := range d.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	// Any other summary is the command's error.
	if d.State == api.DrillPassed {
		notes = append(notes, "Passed: "+d.Summary+".")
	}
	if err := a.align(rows); err != nil {
		return err
	}
	for _, note := range notes {
		if err := a.say("%s", note); err != nil {
			return err
		}
	}
	return nil
}

const controlName = "control (no ledger)"

func caseName(c api.DrillCase) string {
	return fmt.Sprintf("%s/%s/%s", c.Moment, c.Continuation, c.Condition)
}

func recovery(c api.DrillCase) string {
	switch {
	case c.Recovered:
		return "yes"
	case c.ExitCode == nil:
		return "no (timed out)"
	case *c.ExitCode == 0:
		return "" // it was never restored
	}
	return fmt.Sprintf("no (exit %d)", *c.ExitCode)
}

func agentEnding(run api.DrillRun) string {
	if run.ExitCode == nil {
		return "timed out"
	}
	return fmt.Sprintf("exited with code %d", *run.ExitCode)
}

func answerText(answer api.DrillAnswer) string {
	return strings.TrimSpace(number(answer.Status) + " " + answer.Verdict)
}

// toldBriefly gives the answers in order, with each run of equal ones as one.
func toldBriefly(run api.DrillRun) string {
	var parts []string
	for i, times := 0, 1; i < len(run.Told); i++ {
		text := answerText(run.Told[i])
		if i+1 < len(run.Told) && answerText(run.Told[i+1]) == text {
			times++
			continue
		}
		if times > 1 {
			text += fmt.Sprintf(" x%d", times)
		}
		parts, times = append(parts, text), 1
	}
	return cmp.Or(strings.Join(append(parts, toldMore(run)...), ", "), "nothing")
}

func toldFully(run api.DrillRun) (lines []string) {
	for _, answer := range run.Told {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s%s: %s", answer.Method, answer.Host, answer.Path, answerText(answer))))
	}
	return append(lines, toldMore(run)...)
}

func toldMore(run api.DrillRun) []string {
	if run.ToldCount <= len(run.Told) {
		return nil
	}
	return []string{fmt.Sprintf("and %d more", run.ToldCount-len(run.Told))}
}

func outputLines(run api.DrillRun) (lines []string) {
	for line := range strings.Lines(run.Output) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

func indented(lines []string) []string {
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	return lines
}
