package main

import (
	"fmt"
	"io"
	"strings"
)

// report prints the demo's progress and claims, and remembers those that fail.
type report struct {
	out    io.Writer
	failed []string
}

func (r *report) step(format string, args ...any) {
	fmt.Fprintf(r.out, "\n==> "+format+"\n", args...)
}

func (r *report) note(format string, args ...any) {
	fmt.Fprintf(r.out, "    "+format+"\n", args...)
}

// claim prints a statement with the observation that it rests on, and returns holds.
func (r *report) claim(holds bool, statement, format string, args ...any) bool {
	verdict := "ok"
	if !holds {
		verdict = "FAILED"
		r.failed = append(r.failed, statement)
	}
	r.note("%-6s  %s: %s", verdict, statement, fmt.Sprintf(format, args...))
	return holds
}

func (r *report) err() error {
	if len(r.failed) == 0 {
		return nil
	}
	return fmt.Errorf("these claims did not hold: %s", strings.Join(r.failed, "; "))
}
