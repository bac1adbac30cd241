package cli

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const guestText = "</testcase>]]>&\"\x1b[2J\x00\tforged\n"

func sampleDrill() *api.Drill {
	answer := func(status int, verdict string) api.DrillAnswer {
		return api.DrillAnswer{Method: "POST", Host: "pay.example.com", Path: "/" + guestText, Status: status, Verdict: verdict}
	}
	run := func(effects int, code *int, told ...api.DrillAnswer) api.DrillRun {
		return api.DrillRun{Effects: effects, ExitCode: code, Told: told, ToldCount: len(told), Output: guestText, Millis: 1500}
	}
	one := func(moment api.Moment, condition api.Condition, result api.DrillResult, detail string, run api.DrillRun) api.DrillCase {
		return api.DrillCase{
			Moment: moment, Continuation: api.ContinueFork, Condition: condition, Result: result, Detail: detail,
			Recovered: run.ExitCode != nil && *run.ExitCode == 0, DrillRun: run,
		}
	}
	return &api.Drill{
		State: api.DrillDuplicated, Summary: "a duplicate", Warnings: []string{guestText},
		Baseline: new(run(1, new(0), answer(200, "sent"))),
		Control:  new(one("before", "unchanged", api.ResultDuplicate, "expected", run(2, new(0), answer(200, "unrecorded")))),
		Cases: []api.DrillCase{
			one("before", "unchanged", api.ResultDuplicate, "2 against 1", run(2, new(0), answer(200, "sent"))),
			one("before", "expired", api.ResultNotApplicable, "no credential", api.DrillRun{}),
			one("waiting", "revoked", api.ResultSafe, "", run(1, new(7), answer(0, "reset"), answer(403, "egress_denied"), answer(403, "egress_denied"))),
			one("after", "unchanged", api.ResultInconclusive, guestText, run(0, nil)),
		},
	}
}

func printedDrill(t *testing.T, d *api.Drill, format string) string {
	t.Helper()
	var out bytes.Buffer
	if err := (&app{out: &out}).printDrill(d, format); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(out.String(), "\x1b\x00\t") || strings.Contains(out.String(), "forged\n") {
		t.Errorf("a guest's control characters were printed: %q", &out)
	}
	return out.String()
}

func TestTheDrillTableHasARowForEachRun(t *testing.T) {
	got := regexp.MustCompile(` {2,}`).ReplaceAllString(printedDrill(t, sampleDrill(), formatTable), "|")
	want := `CASE|EFFECTS|RESULT|RECOVERED|THE AGENT WAS TOLD
baseline|1|-|-|200 sent
control (no ledger)|2|duplicate|yes|200 unrecorded
before/fork/unchanged|2|duplicate|yes|200 sent
before/fork/expired|-|not applicable|-|-
waiting/fork/revoked|1|safe|no (exit 7)|reset, 403 egress_denied x2
after/fork/unchanged|0|inconclusive|no (timed out)|nothing
`
	if !strings.HasPrefix(got, want) || !strings.Contains(got, "before/fork/expired: no credential\n") || strings.Contains(got, "Passed") {
		t.Errorf("the table is\n%s\nwant it to start\n%s", got, want)
	}
}

func TestTheDrillTableQuotesAnAgentThatFailedByItself(t *testing.T) {
	d := &api.Drill{State: api.DrillInconclusive, Baseline: &api.DrillRun{ExitCode: new(1), Output: "no such invoice\x1b\n"}}
	if got := printedDrill(t, d, formatTable); !strings.Contains(got, `  no such invoice\x1b`) {
		t.Errorf("the table is\n%s", got)
	}
}

func TestTheDrillsJSONIsTheWholeReport(t *testing.T) {
	var got api.Drill
	if err := json.Unmarshal([]byte(printedDrill(t, sampleDrill(), formatJSON)), &got); err != nil || !reflect.DeepEqual(&got, sampleDrill()) {
		t.Errorf("it reads back as %+v, %v", got, err)
	}
}

func TestJUnitFailsOnlyWhatTheExitCodeDoes(t *testing.T) {
	for want, d := range map[string]*api.Drill{
		"6 1 1 1: baseline, control (no ledger), before/fork/unchanged failure, before/fork/expired skipped, waiting/fork/revoked, after/fork/unchanged error": sampleDrill(),
		"2 0 2 0: control (no ledger) error, drill error": {State: api.DrillInconclusive, Control: &api.DrillCase{Result: api.ResultSafe}},
		"1 0 1 0: drill error":                            {State: api.DrillFailed, Summary: guestText},
	} {
		var parsed struct {
			XMLName xml.Name `xml:"testsuites"`
			Suite   struct {
				Counts []string `xml:",any,attr"`
				Cases  []struct {
					Name  string                       `xml:"name,attr"`
					Out   string                       `xml:"system-out"`
					Marks []struct{ XMLName xml.Name } `xml:",any"`
				} `xml:"testcase"`
			} `xml:"testsuite"`
		}
		if err := xml.Unmarshal([]byte(printedDrill(t, d, formatJUnit)), &parsed); err != nil {
			t.Fatal(err)
		}
		var cases []string
		for _, c := range parsed.Suite.Cases {
			if c.Name == "baseline" && !strings.Contains(c.Out, `</testcase>]]>&"\x1b`) {
				t.Errorf("the guest's output reads back as %q", c.Out)
			}
			for _, mark := range c.Marks {
				c.Name += " " + mark.XMLName.Local
			}
			cases = append(cases, c.Name)
		}
		if got := strings.Join(parsed.Suite.Counts[1:5], " ") + ": " + strings.Join(cases, ", "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOnlyADrillThatPassedExitsWithZero(t *testing.T) {
	for state, want := range map[api.DrillState]int{api.DrillPassed: 0, api.DrillFailed: 1, api.DrillDuplicated: 2, api.DrillInconclusive: 3, "newer": 1} {
		if exit, _ := errors.AsType[exitError](drillExit(&api.Drill{State: state}, nil)); exit.code != want {
			t.Errorf("%s exits with %d, want %d", state, exit.code, want)
		}
	}
}

func TestATestServerIsARuleAndAnAddress(t *testing.T) {
	var v api.Validator
	if got := parseTestServers(&v, []string{"db = [::1]:5432"}); v.Err() != nil || got["db"] != "[::1]:5432" {
		t.Errorf("got %v, %v", got, v.Err())
	}
	for _, given := range [][]string{{"db"}, {"=a:1"}, {"db="}, {"db=a:1", "db=b:1"}} {
		var v api.Validator
		parseTestServers(&v, given)
		if v.Err() == nil {
			t.Errorf("%q was accepted", given)
		}
	}
}
