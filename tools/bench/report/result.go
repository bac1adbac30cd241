// Package report holds the benchmarks' results, judges them against their
// targets, and shows them as a table and a chart.
package report

import (
	"slices"
	"time"
)

// Result is one row's samples on one driver.
type Result struct {
	Row string `json:"row"`
	// VMM is empty for a row that involves none.
	VMM      string    `json:"vmm,omitempty"`
	Emulated bool      `json:"emulated"`
	Host     string    `json:"host"`
	TakenAt  time.Time `json:"taken_at"`

	// Unit is that of both series.
	Unit     string `json:"unit"`
	Measured Series `json:"measured"`
	Baseline Series `json:"baseline,omitempty"`
	// Details say where the time went, or what else was counted. Each name ends in its unit.
	Details map[string]Series `json:"details,omitempty"`

	// Merge fills these in.
	Figure float64 `json:"figure"`
	Limit  float64 `json:"limit"`
	Met    bool    `json:"met"`
}

// Series is samples, in the order taken.
type Series []float64

// Percentile returns the sample of nearest rank, or 0 if there is none.
func (s Series) Percentile(percent int) float64 {
	if len(s) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s))[(len(s)*percent+99)/100-1]
}

// Median is the mean of the middle two of an even number, as there may be only two.
func (s Series) Median() float64 {
	if len(s) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Note adds a sample to one of the details.
func (r *Result) Note(name string, value float64) {
	if r.Details == nil {
		r.Details = map[string]Series{}
	}
	r.Details[name] = append(r.Details[name], value)
}
