package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// scope lets the benchmarks use the tests' own hostd, pager and gateway. It has
// the part of testing.TB that those call, and is not safe for concurrent use.
type scope struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
	failed   bool
}

func (s *scope) Context() context.Context          { return s.ctx }
func (s *scope) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *scope) Failed() bool                      { return s.failed }
func (*scope) Helper()                             {}
func (*scope) Log(args ...any)                     { fmt.Fprintln(os.Stderr, args...) }
func (s *scope) Logf(format string, args ...any)   { s.Log(fmt.Sprintf(format, args...)) }
func (s *scope) Error(args ...any)                 { s.failed = true; s.Log(args...) }
func (s *scope) Errorf(format string, args ...any) { s.Error(fmt.Sprintf(format, args...)) }
func (*scope) Fatal(args ...any)                   { panic(errors.New(fmt.Sprint(args...))) }
func (*scope) Fatalf(format string, args ...any)   { panic(fmt.Errorf(format, args...)) }

func (s *scope) TempDir() string {
	dir := must(os.MkdirTemp("", "cairn-bench-"))
	s.Cleanup(func() { check(os.RemoveAll(dir)) })
	return dir
}

// close runs the cleanups, latest first.
func (s *scope) close() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, recovered(cleanup))
	}
	s.cleanups = nil
	if s.failed && err == nil {
		err = errors.New("something failed: see above")
	}
	return err
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// recovered returns what f panics with.
func recovered(f func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	f()
	return nil
}

// each calls f for 0 to count-1, with limit calls at a time.
func each(count, limit int, f func(i int)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range count {
		group.Go(func() error { return recovered(func() { f(i) }) })
	}
	check(group.Wait())
}

// byTurns takes samples of each kind, starting each round with the next kind, so
// that none always follows the same one.
func byTurns(samples int, kinds ...func()) {
	for round := range samples {
		for i := range kinds {
			kinds[(round+i)%len(kinds)]()
		}
	}
}

const mib = 1 << 20

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// timed returns the milliseconds that f takes.
func timed(f func()) float64 {
	began := time.Now()
	f()
	return millis(time.Since(began))
}
