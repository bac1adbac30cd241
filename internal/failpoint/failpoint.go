// Package failpoint names the places where a crash matters, so that tests can
// cause one there.
//
// CAIRN_FAILPOINTS holds names, separated by commas. The process kills itself
// with SIGKILL on reaching one, or on reaching it for the Nth time if the name
// is followed by =N:
//
//	CAIRN_FAILPOINTS=ledger.claimed=2 hostd serve
//
// At a point that is marked with Fails instead of Hit, the process lives, and
// that one step fails.
//
// Each package declares its own names. A point that is not armed costs one
// atomic load.
package failpoint

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
)

// Env is the variable that arms points. It is read when the process starts.
const Env = "CAIRN_FAILPOINTS"

// Hook is called at every point, on the goroutine that reached it.
type Hook func(ctx context.Context, name string)

var armed atomic.Pointer[Hook]

// remaining counts down the times that each point in Env has yet to be reached.
var remaining = map[string]*atomic.Int64{}

func init() {
	names := os.Getenv(Env)
	if names == "" {
		return
	}
	for item := range strings.SplitSeq(names, ",") {
		name, countText, _ := strings.Cut(strings.TrimSpace(item), "=")
		count, _ := strconv.ParseInt(countText, 10, 64) // with no count, it is the first time
		remaining[name] = new(atomic.Int64)
		remaining[name].Store(max(count, 1))
	}
	Set(kill)
}

// Fails marks a point, and reports whether its step is to fail this time.
func Fails(name string) bool {
	left := remaining[name]
	return left != nil && left.Add(-1) == 0
}

// Hit marks a point.
func Hit(ctx context.Context, name string) {
	if hook := armed.Load(); hook != nil {
		(*hook)(ctx, name)
	}
}

// Set installs hook for the whole process, until undo is called.
func Set(hook Hook) (undo func()) {
	before := armed.Swap(&hook)
	return func() { armed.Store(before) }
}

func kill(_ context.Context, name string) {
	if left := remaining[name]; left == nil || left.Add(-1) > 0 {
		return
	}
	fmt.Fprintf(os.Stderr, "%s: dying at %s\n", Env, name)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Kill() == nil {
		select {} // nothing after the point may run while the signal is on its way
	}
	os.Exit(137)
}
