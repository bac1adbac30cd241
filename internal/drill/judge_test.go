package drill

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func TestADrillPassesOnlyIfItCouldHaveSeenADuplicate(t *testing.T) {
	const safe, duplicate, unsure, skipped = api.ResultSafe, api.ResultDuplicate, api.ResultInconclusive, api.ResultNotApplicable
	for _, test := range []struct {
		control api.DrillResult
		cases   []api.DrillResult
		want    api.DrillState
	}{
		{duplicate, []api.DrillResult{safe, skipped}, api.DrillPassed},
		{duplicate, []api.DrillResult{safe, duplicate, unsure}, api.DrillDuplicated},
		{safe, []api.DrillResult{duplicate}, api.DrillDuplicated},
		{safe, []api.DrillResult{safe}, api.DrillInconclusive},
		{unsure, []api.DrillResult{safe}, api.DrillInconclusive},
		{duplicate, []api.DrillResult{safe, unsure}, api.DrillInconclusive},
		{duplicate, []api.DrillResult{skipped}, api.DrillInconclusive},
	} {
		var cases []catalog.DrillCase
		for _, result := range test.cases {
			cases = append(cases, catalog.DrillCase{Result: result})
		}
		if got, _ := conclude(catalog.DrillCase{Result: test.control}, cases); got != test.want {
			t.Errorf("control %s with %s is %s, want %s", test.control, test.cases, got, test.want)
		}
	}
}

func TestASourceThatLeftWorkUndoneProvesNothing(t *testing.T) {
	for _, source := range []catalog.DrillRun{{Effects: 1, ExitCode: new(0)}, {Effects: 2, ExitCode: new(1)}, {Effects: 2}} {
		c := catalog.DrillCase{DrillRun: source}
		judgeCase(&c, 2, judgeSource(source, 2, "1m"))
		if c.Result != api.ResultInconclusive || c.Recovered {
			t.Errorf("a source of %+v gives %+v", source, c)
		}
	}
}
