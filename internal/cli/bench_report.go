package cli

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
)

// benchReport is what `cairn bench --json` prints. A measure that was not taken is null.
type benchReport struct {
	TemplateID string `json:"template_id"`
	Template   string `json:"template"`
	MemoryMiB  int    `json:"memory_mib"`
	VMM        string `json:"vmm"`
	Emulated   bool   `json:"emulated"`
	Probe      string `json:"probe,omitempty"`

	Version    string             `json:"version"`
	VMMVersion string             `json:"vmm_version"`
	Hardware   *baseline.Hardware `json:"hardware"`
	Bare       *benchBare         `json:"bare_vmm"`

	ColdCreation    *benchMeasure `json:"cold_creation"`
	WarmRestoration *benchMeasure `json:"warm_restoration"`
	FirstResponse   *benchMeasure `json:"first_response"`
}

type benchMeasure struct {
	Samples int `json:"samples"`
	benchSpread
	// ReadBytes is the median of what a session had read from its snapshot.
	ReadBytes int64        `json:"read_bytes"`
	Stages    []benchStage `json:"stages"`
}

type benchSpread struct {
	P50 float64 `json:"p50_ms"`
	P95 float64 `json:"p95_ms"`
}

type benchStage struct {
	Name string `json:"name"`
	benchSpread
}

// percentile returns the value of nearest rank, and so always one that was measured.
func percentile(values []int64, percent int) int64 {
	return slices.Sorted(slices.Values(values))[(len(values)*percent+99)/100-1]
}

func spreadOf(micros []int64) benchSpread {
	return benchSpread{float64(percentile(micros, 50)) / 1000, float64(percentile(micros, 95)) / 1000}
}

func summarize(samples []benchSample) *benchMeasure {
	if len(samples) == 0 {
		return nil
	}
	var (
		totals, read []int64
		names        []string
		byName       = map[string][]int64{}
	)
	for _, s := range samples {
		totals, read = append(totals, s.total().Microseconds()), append(read, s.readBytes)
		for _, stage := range s.stages {
			if byName[stage.Name] == nil {
				names = append(names, stage.Name)
			}
			byName[stage.Name] = append(byName[stage.Name], stage.Micros)
		}
	}
	m := &benchMeasure{Samples: len(samples), benchSpread: spreadOf(totals), ReadBytes: percentile(read, 50)}
	for _, name := range names {
		m.Stages = append(m.Stages, benchStage{name, spreadOf(byName[name])})
	}
	return m
}

func (a *app) printBench(r *benchReport) error {
	if a.json {
		return a.printJSON(r)
	}
	if r.TemplateID != "" {
		if err := a.printTemplateTimes(r); err != nil {
			return err
		}
	}
	if r.Bare != nil {
		if err := a.printRatios(r.Bare); err != nil {
			return err
		}
	}
	return a.printMachine(r)
}

func benchMillis(ms float64) string { return fmt.Sprintf("%.1f ms", ms) }

func (a *app) printTemplateTimes(r *benchReport) error {
	rows := [][]string{{"MEASURE", "P50", "P95", "SAMPLES", "READ"}}
	add := func(name string, m *benchMeasure) {
		if m == nil {
			return
		}
		rows = append(rows, []string{name, benchMillis(m.P50), benchMillis(m.P95), strconv.Itoa(m.Samples), mebibytes(m.ReadBytes)})
		for _, stage := range m.Stages {
			rows = append(rows, []string{"  " + stage.Name, benchMillis(stage.P50), benchMillis(stage.P95)})
		}
	}
	add("cold creation", r.ColdCreation)
	add("warm restoration", r.WarmRestoration)
	add("first response", r.FirstResponse)
	// Short rows would end a column early.
	for i, row := range rows {
		rows[i] = append(row, " ", " ")[:len(rows[0])]
	}
	if err := a.align(rows); err != nil {
		return err
	}
	note := fmt.Sprintf("Template %q has %d MiB of memory, and ran on %s", r.Template, r.MemoryMiB, r.VMM)
	if r.Emulated {
		note += " under emulation, which is far slower than hardware virtualization"
	}
	if r.Probe == "" {
		return a.say("%s. It has no ready check: to time a first response, give --port or a command.", note)
	}
	return a.say("%s. The response was to %s.", note, r.Probe)
}
