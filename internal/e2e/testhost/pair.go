package testhost

import (
	"slices"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A Pair is two hosts of one cluster, each of which has its own Cable to etcd and from the other.
type Pair struct {
	Hosts [2]*Host

	t      testing.TB
	ids    [2]string
	cables [2]*Cable
}

// StartPair gives each host the flags that are returned for its cable.
func StartPair(t testing.TB, flags func(*Cable) []string) *Pair {
	p := &Pair{t: t}
	for i := range p.Hosts {
		cable, peer := NewCable(t), FreeAddress()
		p.Hosts[i] = Start(t, append(flags(cable), "--peer-listen", peer, "--peer-advertise", cable.To(peer))...)
		p.cables[i], p.ids[i] = cable, Must(p.Hosts[i].Client.Info(t.Context()))(t).HostID
	}
	return p
}

// A Fault is a way to lose a host. Its guests can still reach the outside, if anything lets them.
type Fault string

// The faults.
const (
	Killed     Fault = "hostd is killed"
	PoweredOff Fault = "the power fails"
	CutOff     Fault = "the host is cut off"
	Frozen     Fault = "hostd is frozen"
)

// Faults has them all.
var Faults = []Fault{Killed, PoweredOff, CutOff, Frozen}

// Running returns the host that has an agent's session, and the other.
func (p *Pair) Running(a *Agent) (running, other *Host) {
	at := slices.Index(p.ids[:], a.Session.HostID)
	return p.Hosts[at], p.Hosts[1-at]
}

// Lose strikes an agent's host, waits until the agent carries on at the other, and brings the first back.
func (p *Pair) Lose(a *Agent, fault Fault) {
	t := p.t
	t.Helper()
	t.Log(fault)
	victim, survivor := p.Running(a)
	at, mend := slices.Index(p.Hosts[:], victim), func() {}
	defer func() { mend() }()
	a.Outlive(victim, survivor, func() {
		switch fault {
		case Killed:
			victim.Stop(syscall.SIGKILL)
		case PoweredOff:
			victim.PowerOff(t)
		case CutOff:
			mend = p.cables[at].Cut()
		case Frozen:
			mend = func() { _ = victim.serve.Process.Signal(syscall.SIGCONT) } // it may have exited
			if err := victim.serve.Process.Signal(syscall.SIGSTOP); err != nil {
				t.Fatal(err)
			}
		}
	})
	mend()
	if fault == Killed || fault == PoweredOff {
		victim.Restart(t)
	}
	Eventually(t, "the old host has nothing of the session", func() bool { return len(victim.Traces()) == 0 })
	Eventually(t, "the old host is up and active", func() bool {
		return slices.ContainsFunc(Must(survivor.Client.Hosts(t.Context()))(t), func(h api.Host) bool {
			return h.ID == p.ids[at] && h.Up && h.State == api.HostActive
		})
	})
	a.AwaitPayments(survivor)
	if a.Session.HostID == p.ids[at] {
		t.Fatalf("the session is back on the host that lost it: %+v", a.Session)
	}
}
