package failover

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
)

// forgetAfter is how long a host with no automatic session counts as one of those that are down.
const forgetAfter = 10 * time.Minute

// A reason is why the runner leaves a session on a host that is down. It is a metric's label.
type reason string

const (
	noReason         reason = ""
	reasonRestarting reason = "restarting"
	reasonMostDown   reason = "most_hosts_down"
	reasonJustBack   reason = "runner_just_back"
	reasonUnfenced   reason = "not_fenced"
	reasonUnstored   reason = "not_durable"
	reasonFailing    reason = "failing"
)

var explanations = map[reason]string{
	reasonRestarting: "its hostd was told to stop, and has " + cluster.RestartWait.String() + " to come back",
	reasonMostDown:   "so are most of the hosts, and the fault may lie elsewhere",
	reasonJustBack:   "etcd or the elected host has only just come back, and the others are given time to",
	reasonUnfenced:   "it had not learnt that the session is automatic, so it may still be running it",
	reasonUnstored:   "it has the only copy of this live fork",
	reasonFailing:    "the session could not be taken, as the log of the host that runs the job \"recover\" says",
}

// A census is what the runner knows in one round.
type census struct {
	catalog.Roll
	// stranded has the automatic sessions of each host that is down, by its ID.
	stranded map[string][]*catalog.Session
	// settled is true if the runner has had its lease for long enough that any host which can get one has.
	settled bool
	now     time.Time
}

// mostAreDown leaves out the hosts whose absence is no sign of a wider fault.
func (c census) mostAreDown() bool {
	up, down := 0, 0
	for _, h := range c.Hosts {
		absence, noted := c.Absences[h.ID]
		switch {
		case h.Up:
			up++
		case h.State != api.HostActive || absence.Stopped:
		case noted && c.now.Sub(absence.Since) >= forgetAfter && len(c.stranded[h.ID]) == 0:
		default:
			down++
		}
	}
	return down > up
}

// reasonToWait does no I/O.
func (c census) reasonToWait(s *catalog.Session) reason {
	switch {
	case c.Absences[s.HostID].Awaited:
		return reasonRestarting
	case !s.Fences:
		return reasonUnfenced
	case c.mostAreDown():
		return reasonMostDown
	case !c.settled:
		return reasonJustBack
	}
	return noReason
}

// isStranded is false for a session whose recovery was called off with its disk still on the host.
func isStranded(s *catalog.Session) bool {
	return s.Automatic() && s.Alive() && (!s.Unsalvaged || s.Recovering())
}
