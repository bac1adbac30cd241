package vms

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestPooledForkPassesTheTestsOfAnOrdinaryOne(t *testing.T) {
	testhost.Shared(t).UsePools(t)
	t.Run("identity, randomness and on_restore", TestEightForksShareMemoryButNotIdentityOrRandomness)
	t.Run("clock", TestOldCheckpointWakesToTheRightClockAndTrustsNewCertificates)
	t.Run("connections", TestCheckpointKeepsTheSourcesConnectionsAndResetsAForks)
	// Its first payment is made while the VM waits.
	t.Run("ledger", TestPaymentHappensOnceAcrossARestoreAndForks)
}

func TestPooledVMRunsNothingWhileItWaitsAndThenKeepsTime(t *testing.T) {
	const wait = 5 * time.Second
	h, source := session(t)
	// The loop notes each name that it ever sees the machine have.
	h.Sh(t, source, `(while :; do hostname >> /dev/shm/names; usleep 50000; done) > /dev/null 2>&1 &
		until [ -s /dev/shm/names ]; do usleep 10000; done`)
	clocks := func(text string) (uptime float64, wall time.Time) {
		var seconds int64
		testhost.Must(fmt.Sscan(text, &uptime, &seconds))(t)
		return uptime, time.Unix(seconds, 0)
	}
	const readClocks = `echo $(cut -d ' ' -f 1 /proc/uptime) $(date +%s)`
	captured, _ := clocks(h.Sh(t, source, readClocks))
	c := h.Checkpoint(t, source)
	if err := h.Client.Sessions.Purge(t.Context(), source.ID); err != nil {
		t.Fatal(err)
	}
	h.KeepWarm(t, c.ID, 1)

	waiting := proc(h.VMMs()[0])
	before := waiting.ticks(t)
	time.Sleep(wait) // it is the wait that is tested
	if used := waiting.ticks(t) - before; used > 2 {
		t.Errorf("the waiting VM used %d ticks of processor time", used)
	}

	asked := time.Now()
	fork := h.Fork(t, c)
	equal(t, "the fork's VMM", vmmOf(t, h, fork), waiting)
	uptime, wall := clocks(h.Sh(t, fork, readClocks))
	if uptime < captured || wall.Before(asked.Add(-time.Second)) || wall.After(time.Now().Add(time.Second)) {
		t.Errorf("asked for at %s, the guest says %s, and its uptime went from %v to %v", asked, wall, captured, uptime)
	}
	t.Logf("over a wait of %s, uptime rose by %.1f s", wait, uptime-captured)
	// The loop's timer was running at the capture.
	names := h.Sh(t, fork, "until grep -q "+fork.Name+" /dev/shm/names; do usleep 10000; done; uniq /dev/shm/names")
	equal(t, "the names that the workload saw", names, source.Name+"\n"+fork.Name)
	began := time.Now()
	h.Sh(t, fork, "sleep 1")
	if slept := time.Since(began); slept < time.Second {
		t.Errorf("a new timer of a second ended after %s", slept)
	}
}

// ticks is the processor time that the process has used.
func (p proc) ticks(t *testing.T) (sum int) {
	stat := p.read(t, "stat")
	for _, field := range strings.Fields(stat[strings.LastIndex(stat, ")")+1:])[11:13] {
		sum += testhost.Must(strconv.Atoi(field))(t)
	}
	return sum
}
