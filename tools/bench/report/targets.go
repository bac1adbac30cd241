package report

import (
	"cmp"
	"fmt"
	"slices"
)

// A comparison says how a figure comes from the two medians, and which side of the limit is good.
type comparison int

const (
	// ratioAtMost and ratioAtLeast divide the measured by the baseline.
	ratioAtMost comparison = iota
	ratioAtLeast
	// timesFaster divides the baseline by the measured, and must reach the limit.
	timesFaster
	// atMost has no baseline.
	atMost
)

type target struct {
	row, title string
	comparison comparison
	limit      float64
	// slack is allowed beyond the limit, in the row's unit.
	slack float64
}

var targets = []target{
	{"warm", "Fork from a warm pool to first response, against the bare VMM", ratioAtMost, 0.8, 0},
	{"warm-memory", "Private memory of a VM that waits in the pool", atMost, 128, 0},
	{"fork", "Fork with no pool to first response, against the bare VMM", ratioAtMost, 1.25, 50},
	{"spare", "The same, with a spare VM waiting", ratioAtMost, 1.25, 50},
	{"cold", "Fork to first response, against cold creation", timesFaster, 10, 0},
	{"remote", "Cache empty, slow store, against fetching it all first", timesFaster, 5, 0},
	{"prefetch", "Cache empty, with prefetch against without", timesFaster, 4, 0},
	{"live", "Live fork, 256 MiB dirty, slow store, against a checkpoint and a fork", ratioAtMost, 0.5, 0},
	{"size", "Restore of a 4 GiB guest, against 256 MiB", ratioAtMost, 1.2, 0},
	{"depth", "Restore at depth 100, against depth 1", ratioAtMost, 1.2, 0},
	{"pause", "Checkpoint pause, against writing out all memory", timesFaster, 20, 0},
	{"stored", "Bytes stored, against bytes dirtied", ratioAtMost, 2, 4},
	{"capture", "Capture of 1 GiB changed, against zstd -1", ratioAtMost, 1.5, 0},
	{"encrypted-capture", "Capture of 256 MiB changed, encrypted against not", ratioAtMost, 1.1, 0},
	{"encrypted-restore", "Fork with a new pager, encrypted against not", ratioAtMost, 1.1, 0},
	{"freed-memory", "Stored after a guest writes and frees 512 MiB of memory", atMost, 32, 0},
	{"freed-disk", "Stored after a guest writes and deletes a file of 512 MiB", atMost, 32, 0},
	{"points", "A busy guest's throughput with a recovery point every 10 s, against none", ratioAtLeast, 0.95, 0},
	{"pager-heap", "The pager's peak heap", atMost, 256, 0},
	{"private", "Private memory of an idle fork", atMost, 16, 0},
	{"fanout", "50 forks, against 5", ratioAtMost, 10, 0},
	{"pager-memory", "Pager reads of memory, against a bare FUSE server", ratioAtLeast, 0.8, 0},
	{"pager-disk", "Pager reads of a disk, against a bare FUSE server", ratioAtLeast, 0.8, 0},
	{"commits", "A ledgered write's commits before its answer", atMost, 2, 0},
	{"write", "Its added time, against a bare read and two commits", ratioAtMost, 1.5, 0},
	{"writers", "Writes a second from 64 sessions, against one, on three etcd members", ratioAtLeast, 8, 0},
	{"staged", "A staged write, against a ledgered one", ratioAtMost, 1, 0},
	{"proposals-list", "Listing each of 10,000 proposals, against each of 1,000", ratioAtMost, 1.2, 0},
	{"proposals-promote", "Promoting each of 10,000 proposals, against each of 1,000", ratioAtMost, 1.2, 0},
	{"archive", "First decision after 1,000,000 seen actions, against 1,000", ratioAtMost, 2, 0},
	{"archive-early", "The same with all missed: a replay of the first", ratioAtMost, 2, 0},
	{"archive-late", "The same with all missed: a replay of the last", ratioAtMost, 2, 0},
	{"archive-held", "The same with all missed: a write that is held", ratioAtMost, 2, 0},
	{"archive-sent", "The same with all missed: a write on another lane", ratioAtMost, 2, 0},
	{"archive-etcd", "etcd's space for each archived action", atMost, 200, 0},
	{"stream", "A streamed read, against Go's reverse proxy", ratioAtLeast, 0.9, 0},
	{"stream-secret", "The same, searched for an injected secret", ratioAtLeast, 0.9, 0},
	{"heap", "Heap with 1,000 sessions and 10,000 checkpoints", atMost, 300, 0},
	{"cluster-idle", "Idle etcd traffic of each of 100 hosts, against 10", ratioAtMost, 1.5, 0},
	{"cluster-create", "Creating a session among 100 hosts, against 10", ratioAtMost, 1.5, 0},
	{"cluster-list", "Listing a page among 100 hosts, against 10", ratioAtMost, 1.5, 0},
	{"cluster-heap", "Heap of all the simulated hosts together", atMost, 300, 0},
}

func targetIndex(row string) int {
	return slices.IndexFunc(targets, func(t target) bool { return t.row == row })
}

func (r Result) target() target { return targets[targetIndex(r.Row)] }

func (r *Result) judge() {
	t, measured, baseline := r.target(), r.Measured.Median(), r.Baseline.Median()
	r.Limit = t.limit
	switch t.comparison {
	case atMost:
		r.Figure = measured
	case timesFaster:
		r.Figure = baseline / measured
	default:
		r.Figure, r.Limit = measured/baseline, t.limit+t.slack/baseline
	}
	r.Met = r.allowanceUsed() <= 1
}

// allowanceUsed is 1 at the target, and more beyond it, whichever side is good.
func (r Result) allowanceUsed() float64 {
	if c := r.target().comparison; c == timesFaster || c == ratioAtLeast {
		return r.Limit / r.Figure
	}
	return r.Figure / r.Limit
}

// Merge keeps the last result of each row on each driver, judged, in the order of the targets.
func Merge(results []Result) ([]Result, error) {
	var merged []Result
	for _, r := range results {
		if targetIndex(r.Row) < 0 {
			return nil, fmt.Errorf("there is no row %q", r.Row)
		}
		if r.Measured.Median() <= 0 || r.target().comparison != atMost && r.Baseline.Median() <= 0 {
			return nil, fmt.Errorf("row %q lacks samples", r.Row)
		}
		r.judge()
		merged = append(slices.DeleteFunc(merged, func(old Result) bool { return old.Row == r.Row && old.VMM == r.VMM }), r)
	}
	slices.SortFunc(merged, func(a, b Result) int {
		return cmp.Or(cmp.Compare(targetIndex(a.Row), targetIndex(b.Row)), cmp.Compare(b.VMM, a.VMM))
	})
	return merged, nil
}
