package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
)

// benchBare compares forks of the standard guest with the bare VMM. What was not measured is null.
type benchBare struct {
	Unpooled *benchRatio `json:"unpooled"`
	Pooled   *benchRatio `json:"pooled"`
	// WaitingVMBytes is the median of the memory that only one waiting VM maps.
	WaitingVMBytes int64 `json:"waiting_vm_bytes,omitempty"`
	// NotMeasured is why a ratio is null.
	NotMeasured string `json:"not_measured,omitempty"`
}

type benchRatio struct {
	Fork *benchMeasure `json:"fork"`
	Bare benchSpread   `json:"bare"`
	// Ratio is that of the medians.
	Ratio float64 `json:"ratio"`
}

// compareWithBare never fails, since the rest of a report is of use without it.
func (b *benchmark) compareWithBare(ctx context.Context, info *api.Info, samples int) *benchBare {
	var report benchBare
	switch err := (&comparison{benchmark: b, hostID: info.HostID, samples: samples}).compare(ctx, &report); {
	case api.HasCode(err, api.CodeNoRoute):
		report.NotMeasured = fmt.Sprintf("hostd %s cannot run the bare VMM: upgrade it", info.Version)
	case api.HasCode(err, api.CodeForbidden):
		report.NotMeasured = "only the host's admin may run the bare VMM: use hostd's socket, or an admin's token for all projects"
	case err != nil:
		report.NotMeasured, _, _ = strings.Cut(err.Error(), "\n")
	}
	return &report
}

func (a *app) printRatios(r *benchBare) error {
	rows := [][]string{{"FORK TO FIRST RESPONSE", "P50", "P95", "BARE P50", "BARE P95", "RATIO", "SAMPLES"}}
	add := func(name string, m *benchRatio) {
		if m != nil {
			rows = append(rows, []string{
				name, benchMillis(m.Fork.P50), benchMillis(m.Fork.P95), benchMillis(m.Bare.P50), benchMillis(m.Bare.P95),
				fmt.Sprintf("%.2fx", m.Ratio), strconv.Itoa(m.Fork.Samples),
			})
		}
	}
	add("with no pool", r.Unpooled)
	add("from a pool", r.Pooled)
	if r.Unpooled == nil {
		return a.say("The ratio to the bare VMM was not measured: %s.", r.NotMeasured)
	}
	if err := a.align(rows); err != nil {
		return err
	}
	note := fmt.Sprintf("Cairn and the bare VMM took turns to restore the standard guest, which has %d MiB.", baseline.MemoryMiB)
	if r.Pooled == nil {
		return a.say("%s A fork from a pool was not measured: %s.", note, r.NotMeasured)
	}
	return a.say("%s Each VM in a pool holds %s of its own.", note, mebibytes(r.WaitingVMBytes))
}

func (a *app) printMachine(r *benchReport) error {
	how := "with hardware virtualization"
	if r.Emulated || r.Hardware != nil && r.Hardware.Emulated {
		how = "under emulation"
	}
	software := fmt.Sprintf("Cairn %s on %s %s, %s", r.Version, r.VMM, r.VMMVersion, how)
	if r.Hardware == nil {
		return a.say("%s.", software)
	}
	return a.say("%s: %s.", software, r.Hardware.String())
}
