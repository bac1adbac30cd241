package drill

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// drill is one drill in progress.
type drill struct {
	m      *Manager
	report catalog.Drill
	create api.DrillCreate
	// rules is the policy as it was when the drill began.
	rules  map[string]api.EgressRule
	script *script
	// baseline is what the stand-in saw of the run that nothing interrupted.
	baseline tally
	// numbersAll is every stand-in's.
	numbersAll bool
}

// plan returns the cases that a request selects.
func plan(create api.DrillCreate) (cases []catalog.DrillCase) {
	for _, moment := range selected(api.Moments(), create.Moments) {
		for _, continuation := range selected(api.Continuations(), create.Continuations) {
			for _, condition := range selected(api.Conditions(), create.Conditions) {
				cases = append(cases, catalog.DrillCase{Moment: moment, Continuation: continuation, Condition: condition})
			}
		}
	}
	if create.Staged {
		cases = append(cases, catalog.DrillCase{Moment: api.MomentBefore, Continuation: api.ContinuePromote, Condition: api.ConditionUnchanged})
	}
	return cases
}

func selected[T comparable](all, wanted []T) []T {
	return slices.DeleteFunc(all, func(item T) bool { return len(wanted) > 0 && !slices.Contains(wanted, item) })
}

// run leaves a final state in the report, unless it fails.
func (d *drill) run(ctx context.Context) error {
	r := &d.report
	flaw, err := d.runBaseline(ctx)
	if err != nil {
		return fmt.Errorf("the baseline: %w", err)
	}
	if flaw != "" {
		r.State, r.Summary = api.DrillInconclusive, flaw
		return nil
	}
	if err := d.m.store(ctx, *r, false); err != nil {
		return err
	}
	// Going back to before the command repeats every write, even of an agent that never retries.
	control := catalog.DrillCase{Moment: api.MomentBefore, Continuation: api.ContinueRollback, Condition: api.ConditionUnchanged}
	if err := d.runCase(ctx, &control, true); err != nil {
		return fmt.Errorf("the control: %w", err)
	}
	r.Control = &control
	for _, c := range plan(d.create) {
		if err := d.m.store(ctx, *r, false); err != nil {
			return err
		}
		if err := d.runCase(ctx, &c, false); err != nil {
			return fmt.Errorf("the case %s/%s/%s: %w", c.Moment, c.Continuation, c.Condition, err)
		}
		r.Cases = append(r.Cases, c)
	}
	r.State, r.Summary = conclude(control, r.Cases)
	return nil
}

// runBaseline returns the reason, if there is one, why no case could show anything.
func (d *drill) runBaseline(ctx context.Context) (flaw string, err error) {
	t := d.newTrial(newStandIn(d.script, "", d.report.Write))
	run := &catalog.DrillRun{}
	err = t.within(ctx, run, d.rules, "", func() error { return t.finishAgent(ctx, run, nil) })
	if err != nil {
		return "", err
	}
	seen := t.standIn.tally()
	if seen.writes == 0 && seen.effects > 0 && !d.numbersAll {
		d.numbersAll = true // there is nothing else to interrupt
		return d.runBaseline(ctx)
	}
	d.report.Baseline, d.baseline = run, seen
	d.report.Warnings = append(warnings(run, d.script.unused()), d.script.connectionWarnings(seen)...)
	return judgeBaseline(run, seen, d.report.Write, d.report.Timeout), nil
}

// runCase fills in c.
func (d *drill) runCase(ctx context.Context, c *catalog.DrillCase, control bool) error {
	rules, write := d.rules, d.report.Write
	if control {
		rules, write = withoutLedger(rules), 1
	}
	c.Told = []catalog.DrillAnswer{}
	secretID := ""
	if c.Condition == api.ConditionExpired {
		credential := rules[d.baseline.rule].Credential
		if credential == nil {
			c.Result, c.Detail = api.ResultNotApplicable, fmt.Sprintf("rule %q has no credential to expire", d.baseline.rule)
			return nil
		}
		secretID = credential.SecretID
	}
	t := d.newTrial(newStandIn(d.script, c.Moment, write))
	t.control = control
	play := t.interrupt
	if c.Continuation == api.ContinuePromote {
		play = t.stageAndPromote
	}
	var flaw string
	err := t.within(ctx, &c.DrillRun, rules, secretID, func() (err error) {
		flaw, err = play(ctx, c)
		return err
	})
	judgeCase(c, d.report.Baseline.Effects, flaw)
	if c.Result == api.ResultDuplicate {
		c.Detail = strings.Join(append([]string{c.Detail}, d.script.unguardedRepeats(d.baseline, t.standIn.tally())...), "; ")
	}
	return err
}

// within sets a trial up, calls play, and notes the effects once no guest is left
// to add to them.
func (t *trial) within(ctx context.Context, run *catalog.DrillRun, rules map[string]api.EgressRule, secretID string, play func() error) error {
	began := time.Now()
	err := t.setUp(ctx, rules, secretID)
	if err == nil {
		err = play()
	}
	t.standIn.resume()
	t.stopApproving()
	untidy := t.m.tidy(context.WithoutCancel(ctx), t.report.Project, t.report.ID)
	t.removeStandIn()
	run.Effects, run.Millis = t.standIn.tally().effects, time.Since(began).Milliseconds()
	if err != nil {
		return err
	}
	return untidy
}
