package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The agent starts with no thought, which every fork would share even if the
// checkpoint had kept nothing.
var thoughtPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (o *observations) judge(r *report) {
	all := append([]answer{o.agent}, o.forks...)
	const row = "%-10s %-25s %-17s %-12s %-13s %s"
	r.note(row, "HOST NAME", "SESSION", "THOUGHT", "RECEIPT", "EMAIL", "ANSWERED BY")
	for _, a := range all {
		from := "the service"
		if a.Replayed {
			from = "the ledger"
		}
		r.note(row, a.Host, a.Identity.SessionID, a.Thought, a.Receipt.ID, a.Email, from)
	}
	fmt.Fprintln(r.out)

	remember := countIf(o.forks, func(a answer) bool { return a.Thought == o.agent.Thought })
	r.claim(thoughtPattern.MatchString(o.agent.Thought) && remember == len(o.forks), "The memory survived",
		"%d of %d forks hold the agent's thought", remember, len(o.forks))

	sessions := distinct(all, func(a answer) string { return a.Identity.SessionID })
	executions := distinct(all, func(a answer) string { return a.Identity.ExecutionID })
	hosts := distinct(all, func(a answer) string { return a.Host })
	r.claim(min(sessions, executions, hosts) == len(all), "The identities differ",
		"%d guests gave %d session IDs, %d execution IDs and %d host names", len(all), sessions, executions, hosts)

	receipts := countIf(all, func(a answer) bool { return len(o.charges) > 0 && a.Receipt == o.charges[0] })
	replays := countIf(o.forks, func(a answer) bool { return a.Replayed })
	r.claim(len(o.charges) == 1 && receipts == len(all) && replays == len(o.forks), "The service counted one charge",
		"it lists %d; %d of %d guests hold that receipt, %d by replay", len(o.charges), receipts, len(all), replays)

	senders := countIf(all, func(a answer) bool { return len(o.messages) > 0 && a.Email == o.messages[0].ID })
	r.claim(len(o.messages) == 1 && senders == len(all), "The mail server got one email",
		"it holds %d; %d of %d guests sent it and were given its ID", len(o.messages), senders, len(all))

	o.judgeReads(r)
}

func (o *observations) judgeReads(r *report) {
	var memory, disk []string
	lazy, read := true, int64(0)
	for _, s := range o.stats {
		lazy = lazy && s.MemoryReadBytes < s.MemoryBytes && s.DiskReadBytes < s.DiskBytes
		read += s.MemoryReadBytes
		memory = append(memory, fmt.Sprintf("%.1f MiB (%.1f%%)", mebibytes(s.MemoryReadBytes), 100*float64(s.MemoryReadBytes)/float64(s.MemoryBytes)))
		disk = append(disk, fmt.Sprintf("%.1f MiB", mebibytes(s.DiskReadBytes)))
	}
	const indent = "\n              "
	r.claim(lazy && read > 0, "Each fork read only part of the snapshot", "up to its payment,"+indent+"of %.0f MiB of memory: %s"+indent+"of %.0f MiB of disk: %s",
		mebibytes(o.stats[0].MemoryBytes), strings.Join(memory, ", "), mebibytes(o.stats[0].DiskBytes), strings.Join(disk, ", "))
}

func (o *observations) printTimings(r *report) {
	timing := func(name string, took time.Duration, meaning string) {
		r.note("%-22s %6.2f s  %s", name, took.Seconds(), meaning)
	}
	timing("Cold creation", o.build+o.firstStart,
		fmt.Sprintf("building the template (%.2f s) and starting its first session (%.2f s)", o.build.Seconds(), o.firstStart.Seconds()))
	timing("Warm restoration", o.restore, "restoring one more fork, until its workload ran and its gateway was open")
	timing("First useful response", o.firstResponse, "from asking for that fork until its agent had answered")
}

func mebibytes(n int64) float64 { return float64(n) / (1 << 20) }

func countIf(answers []answer, holds func(answer) bool) (n int) {
	for _, a := range answers {
		if holds(a) {
			n++
		}
	}
	return n
}

// distinct counts the different values of a field, leaving out the empty one.
func distinct(answers []answer, field func(answer) string) int {
	values := map[string]bool{}
	for _, a := range answers {
		values[field(a)] = true
	}
	delete(values, "")
	return len(values)
}
