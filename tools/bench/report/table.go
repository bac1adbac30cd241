package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var driverNames = map[string]string{"qemu": "QEMU", "firecracker": "Firecracker"}

// number keeps about three digits.
func number(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func (r Result) amount(value float64) string { return strings.TrimSpace(number(value) + " " + r.Unit) }

func (r Result) describe(s Series) string {
	switch {
	case len(s) == 0:
		return ""
	case slices.Min(s) == slices.Max(s):
		return fmt.Sprintf("%s (n=%d)", r.amount(s.Median()), len(s))
	case len(s) < 10:
		return fmt.Sprintf("%s (%s–%s, n=%d)", r.amount(s.Median()), number(slices.Min(s)), number(slices.Max(s)), len(s))
	}
	return fmt.Sprintf("%s (p95 %s, n=%d)", r.amount(s.Median()), number(s.Percentile(95)), len(s))
}

func (r Result) figure() string {
	switch r.target().comparison {
	case atMost:
		return r.amount(r.Figure)
	case timesFaster:
		if r.Figure < 1 {
			return number(1/r.Figure) + "× slower"
		}
		return number(r.Figure) + "× faster"
	}
	return number(r.Figure) + "×"
}

func (r Result) goal() string {
	switch t := r.target(); {
	case t.comparison == atMost:
		return "≤ " + r.amount(t.limit)
	case t.comparison != ratioAtMost:
		return "≥ " + number(t.limit) + "×"
	case t.slack > 0:
		return fmt.Sprintf("≤ %s× + %s", number(t.limit), r.amount(t.slack))
	default:
		return "≤ " + number(t.limit) + "×"
	}
}

// Table returns merged results in Markdown.
func Table(results []Result) string {
	var b strings.Builder
	b.WriteString("| Measure | Driver | Measured | Baseline | Figure | Target | Result |\n|---|---|---|---|---|---|---|\n")
	for i, r := range results {
		title, driver, verdict := r.target().title, driverNames[r.VMM], "**missed**"
		if i > 0 && results[i-1].Row == r.Row {
			title = ""
		}
		if r.Emulated {
			driver = strings.TrimSpace(driver + " †")
		}
		if r.Met {
			verdict = "met"
		}
		fmt.Fprintf(&b, "| %s |\n", strings.Join([]string{title, driver, r.describe(r.Measured), r.describe(r.Baseline), r.figure(), r.goal(), verdict}, " | "))
	}
	if slices.ContainsFunc(results, func(r Result) bool { return r.Emulated }) {
		b.WriteString("\n† Under emulation.\n")
	}
	return b.String()
}

// Details returns the median of each detail, and the hosts, in Markdown.
func Details(results []Result) string {
	var b strings.Builder
	hosts := map[string]bool{}
	for _, r := range results {
		hosts[r.Host] = true
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(r.Details)) {
			what, unit, _ := strings.Cut(name, ", ")
			parts = append(parts, strings.TrimSpace(fmt.Sprint(what, " ", number(r.Details[name].Median()), " ", unit)))
		}
		if len(parts) > 0 {
			fmt.Fprintf(&b, "- %s, %s: %s\n", r.Row, cmp.Or(driverNames[r.VMM], "no VMM"), strings.Join(parts, "; "))
		}
	}
	for _, host := range slices.Sorted(maps.Keys(hosts)) {
		fmt.Fprintf(&b, "- host: %s\n", host)
	}
	return b.String()
}
