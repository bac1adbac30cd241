package report_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

func result(row, vmm string, measured float64, baseline ...float64) report.Result {
	return report.Result{Row: row, VMM: vmm, Unit: "ms", Measured: report.Series{measured * 9, measured, 0}, Baseline: baseline}
}

func TestEachKindOfTargetIsJudgedAtItsLimit(t *testing.T) {
	for _, c := range []struct {
		row         string
		baseline    float64
		met, missed float64
	}{
		{"fork", 400, 550, 551},
		{"cold", 1000, 100, 101},
		{"stored", 8, 20, 20.1},
		{"stream", 1000, 900, 899},
		{"heap", 0, 300, 301},
	} {
		merged, err := report.Merge([]report.Result{result(c.row, "qemu", c.met, c.baseline), result(c.row, "firecracker", c.missed, c.baseline)})
		if err != nil {
			t.Fatal(err)
		}
		if !merged[0].Met || merged[1].Met {
			t.Errorf("%s: %v gave met=%v, and %v gave met=%v", c.row, c.met, merged[0].Met, c.missed, merged[1].Met)
		}
		if table := report.Table(merged); strings.Count(table, "**missed**") != 1 {
			t.Errorf("want one miss in\n%s", table)
		}
		if err := xml.Unmarshal([]byte(report.Chart(merged)), new(any)); err != nil {
			t.Errorf("the chart of %s: %v", c.row, err)
		}
	}
}

func TestWhatShouldBeFasterAndIsNotIsCalledSlower(t *testing.T) {
	merged, err := report.Merge([]report.Result{result("remote", "qemu", 200, 100)})
	if table := report.Table(merged); err != nil || !strings.Contains(table, "| 2× slower |") {
		t.Errorf("got %v and\n%s", err, table)
	}
}

func TestARerunReplacesOnlyItsOwnResult(t *testing.T) {
	merged, err := report.Merge([]report.Result{
		result("cold", "qemu", 1, 50), result("fork", "firecracker", 2, 1), result("fork", "qemu", 3, 1), result("fork", "qemu", 4, 1),
	})
	if err != nil || len(merged) != 3 || merged[0].Figure != 4 || merged[1].Figure != 2 || merged[2].Figure != 50 {
		t.Errorf("got %+v, %v", merged, err)
	}
	for _, bad := range []report.Result{result("unknown", "", 1, 1), result("fork", "qemu", 1)} {
		if _, err := report.Merge([]report.Result{bad}); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}
