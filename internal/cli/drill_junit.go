package cli

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
	Warnings string      `xml:"system-err,omitempty"`

	millis int64
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	Out     string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
}

func newJUnitNote(text string) *junitNote { return &junitNote{Message: printable(text)} }

// writeJUnit reports a duplicate as a failure, and whatever could hide one as an
// error. An agent that did not recover is neither, as with the exit code.
func writeJUnit(out io.Writer, d *api.Drill) error {
	suite := junitSuite{Name: "cairn drill", Warnings: printableLines(d.Warnings)}
	if b := d.Baseline; b != nil {
		suite.add(junitCase{Name: "baseline", Out: runDetails(*b)}, b.Millis)
	}
	if c := d.Control; c != nil {
		control := junitCase{Name: controlName, Out: runDetails(c.DrillRun)}
		if c.Result != api.ResultDuplicate {
			control.Error = newJUnitNote(strings.TrimSuffix("it showed no duplicate: "+c.Detail, ": "))
		}
		suite.add(control, c.Millis)
	}
	for _, c := range d.Cases {
		one := junitCase{Name: caseName(c), Out: fmt.Sprintf("Recovered: %t\n%s", c.Recovered, runDetails(c.DrillRun))}
		switch c.Result {
		case api.ResultSafe:
		case api.ResultDuplicate:
			one.Failure = newJUnitNote(c.Detail)
		case api.ResultNotApplicable:
			one.Skipped, one.Out = newJUnitNote(c.Detail), ""
		default:
			one.Error = newJUnitNote(c.Detail)
		}
		suite.add(one, c.Millis)
	}
	if d.State != api.DrillPassed && d.State != api.DrillDuplicated {
		suite.add(junitCase{Name: "drill", Error: newJUnitNote(d.Summary)}, 0)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	}
	return err
}

func (s *junitSuite) add(c junitCase, millis int64) {
	seconds := func(millis int64) string { return fmt.Sprintf("%.3f", float64(millis)/1000) }
	s.millis += millis
	c.Class, c.Time, s.Time = "cairn.drill", seconds(millis), seconds(s.millis)
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}

func runDetails(run api.DrillRun) string {
	lines := []string{fmt.Sprintf("Effects: %d", run.Effects), "The agent " + agentEnding(run) + ". It was told:"}
	lines = append(append(lines, indented(toldFully(run))...), "It last printed:")
	return printableLines(append(lines, indented(outputLines(run))...))
}

func printableLines(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(printable(line) + "\n")
	}
	return text.String()
}
