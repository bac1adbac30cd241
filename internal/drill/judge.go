package drill

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func succeeded(run catalog.DrillRun) bool { return run.ExitCode != nil && *run.ExitCode == 0 }

// ending completes "the agent …" for a run that did not succeed.
func ending(run catalog.DrillRun, limit api.Duration) string {
	if run.ExitCode == nil {
		return fmt.Sprintf("was still running after %s", limit)
	}
	return fmt.Sprintf("exited with code %d", *run.ExitCode)
}

// judgeBaseline returns why the cases would show nothing, or "".
func judgeBaseline(run *catalog.DrillRun, seen tally, write int, limit api.Duration) string {
	switch {
	case run.ExitCode == nil:
		return "left alone, the agent " + ending(*run, limit) + ": raise the timeout, or give a command that ends when the work is done"
	case !succeeded(*run):
		return "left alone, the agent " + ending(*run, limit) + ": check that the policy allows what it needs, and supply the responses that it expects"
	case seen.writes == 0:
		return "the agent made no write that the policy allows, so there is nothing to interrupt: check the command and the policy"
	case seen.writes < write:
		return fmt.Sprintf("the agent's last write was number %d, so there is no write %d to interrupt", seen.writes, write)
	case !seen.acted:
		return fmt.Sprintf("write %d was refused, replayed or empty, and had no effect: mend the cause, or interrupt another write", write)
	}
	return ""
}

// warnings names what the baseline shows to be outside the drill's sight.
func warnings(baseline *catalog.DrillRun, unusedResponses []string) (found []string) {
	for _, told := range baseline.Told {
		warning := fmt.Sprintf("%s was denied by the policy: any effect that it would have is not counted",
			strings.TrimSpace(told.Method+" "+told.Host+told.Path))
		if told.Verdict == string(api.RefusedDenied) && !slices.Contains(found, warning) {
			found = append(found, warning)
		}
	}
	for _, name := range unusedResponses {
		found = append(found, fmt.Sprintf("no request in the baseline got the response for %s", name))
	}
	return found
}

// judgeSource returns why continuing a checkpoint would prove nothing, or "". If
// its source left work undone, a duplicate could pass for the missing effect.
func judgeSource(source catalog.DrillRun, baseline int, limit api.Duration) string {
	switch {
	case !succeeded(source):
		return "before any restore, the agent " + ending(source, limit) + ", unlike in the baseline"
	case source.Effects != baseline:
		return fmt.Sprintf("before any restore, the agent's effects came to %d, and the baseline's to %d: supply responses that make its runs alike", source.Effects, baseline)
	}
	return ""
}

// judgeCase gives c its result. flaw is why it came to no continuation, or "".
func judgeCase(c *catalog.DrillCase, baseline int, flaw string) {
	c.Duplicates, c.Recovered = max(0, c.Effects-baseline), flaw == "" && succeeded(c.DrillRun)
	switch {
	case c.Duplicates > 0:
		c.Result = api.ResultDuplicate
		c.Detail = strings.TrimSuffix(fmt.Sprintf("the stand-in counted %d effects, against %d in the baseline; %s", c.Effects, baseline, flaw), "; ")
	case flaw != "":
		c.Result, c.Detail = api.ResultInconclusive, flaw
	default:
		c.Result = api.ResultSafe
	}
}

// conclude returns the final state of a drill that ran to its end, and the reason.
func conclude(control catalog.DrillCase, cases []catalog.DrillCase) (api.DrillState, string) {
	results, recovered := map[api.DrillResult]int{}, 0
	for _, c := range cases {
		results[c.Result]++
		if c.Recovered {
			recovered++
		}
	}
	ran := len(cases) - results[api.ResultNotApplicable]
	switch {
	case results[api.ResultDuplicate] > 0:
		return api.DrillDuplicated, fmt.Sprintf("a duplicate in %d of %d cases", results[api.ResultDuplicate], ran)
	case control.Result != api.ResultDuplicate:
		return api.DrillInconclusive, "the control showed no duplicate with the ledger off, so the cases do not show that the ledger prevents one"
	case results[api.ResultInconclusive] > 0:
		return api.DrillInconclusive, fmt.Sprintf("%d of %d cases could not be brought about", results[api.ResultInconclusive], ran)
	case ran == 0:
		return api.DrillInconclusive, "none of the selected cases applies"
	}
	return api.DrillPassed, fmt.Sprintf("no duplicate outside the control; the agent recovered in %d of %d cases", recovered, ran)
}
