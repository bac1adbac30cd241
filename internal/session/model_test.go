package session_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
)

// A storm is random requests, crashes and etcd faults, on three hosts. The seed
// chooses them, but not how they interleave.
type storm struct {
	*sessiontest.Cluster
	t      *testing.T
	hosts  []*sessiontest.Host
	faults *sessiontest.Faults
	// losses goes up before and after a host is declared dead, which loses its sessions' latest work.
	losses atomic.Int64

	mu    sync.Mutex
	tally map[string]int
}

func TestStormsSettleWithEveryVMRecordedAndNoWorkLost(t *testing.T) { storms(t, 2) }

func storms(t *testing.T, count uint64) {
	for seed := range count {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			runStorm(t, seed)
		})
	}
}

func runStorm(t *testing.T, seed uint64) {
	member := testhost.Must(etcd.Start(t.Context(), t.TempDir()))(t)
	t.Cleanup(member.Close)
	s := &storm{Cluster: sessiontest.NewCluster(t, member.Client), t: t, tally: map[string]int{}}
	s.faults = sessiontest.NewFaults(rand.New(rand.NewPCG(seed, 0)))
	for range 3 {
		s.hosts = append(s.hosts, s.AddHost(member.Client))
		s.start(s.hosts[len(s.hosts)-1])
	}
	users, random := make([]*user, 24), rand.New(rand.NewPCG(seed, 1))
	for i := range users {
		users[i] = &user{storm: s, random: rand.New(rand.NewPCG(seed, uint64(2+i)))}
	}
	// A later request or restart would mend what the repairs had missed, so gusts are short, and each must settle.
	for gust := range 8 {
		s.faults.Start([]float64{0.03, 0.2}[gust%2])
		s.gust(users, random)
		s.faults.Stop()
		s.awaitSettled()
	}
	for _, u := range users {
		u.lastLook()
	}
	s.awaitSettled()
	t.Logf("etcd faults: %v; requests that succeeded, and mishaps: %v", s.faults.Counts(), s.tally)
}

// gust follows each request with a chance of a mishap, so a slow machine has no more of them.
func (s *storm) gust(users []*user, random *rand.Rand) {
	var using, wrecking sync.WaitGroup
	requests := make(chan struct{}, 1)
	wrecking.Go(func() {
		for range requests {
			s.mishap(random)
		}
	})
	for _, u := range users {
		using.Go(func() {
			for range 3 {
				u.request()
				requests <- struct{}{}
			}
		})
	}
	using.Wait()
	close(requests)
	wrecking.Wait()
}

func (s *storm) note(what string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.tally[what]++
	}
}

// insist repeats a step that only a fault in etcd may stop, as an operator or systemd would.
func (s *storm) insist(what string, step func() error) {
	var err error
	for range 1000 {
		err = step()
		if err == nil {
			return
		}
	}
	s.t.Errorf("%s: %v", what, err)
}

func (s *storm) start(h *sessiontest.Host) {
	s.insist("start hostd", func() error { return h.Start(s.faults) })
}

func (s *storm) mishap(random *rand.Rand) {
	ctx, at := s.t.Context(), random.IntN(len(s.hosts))
	h, other := s.hosts[at], s.hosts[(at+1)%len(s.hosts)]
	enable := func() error {
		_, err := other.Hostd().Sessions.Cluster.SetState(ctx, h.ID, api.HostActive)
		return err
	}
	switch n := random.IntN(200); {
	case n < 16:
		h.Rest()
	case n < 36:
		if vms := h.VMs(); len(vms) > 0 {
			h.Machine.Kill(vms[random.IntN(len(vms))].ID)
			s.note("VM killed", nil)
		}
	case n < 39:
		h.Kill()
		s.start(h)
		s.note("hostd killed", nil)
	case n < 40:
		_, err := h.Hostd().Failover.Drain(ctx)
		s.note("drain", err)
		s.insist("enable a drained host", enable)
	case n < 41:
		h.Kill()
		s.losses.Add(1)
		_, err := other.Hostd().Failover.DeclareDead(ctx, h.ID)
		s.start(h)
		s.losses.Add(1)
		s.note("host lost", err)
		s.insist("enable a lost host", enable)
	}
}

// awaitSettled fails unless the records and the VMs come to agree by themselves.
func (s *storm) awaitSettled() {
	var amiss []string
	for began := time.Now(); time.Since(began) < 3*time.Minute; time.Sleep(20 * time.Millisecond) {
		amiss = s.amiss()
		if len(amiss) == 0 {
			return
		}
	}
	s.t.Fatalf("it has not settled:\n%s", strings.Join(amiss, "\n"))
}

func (s *storm) amiss() (found []string) {
	vms := map[[2]string]sessiontest.VM{}
	for _, h := range s.hosts {
		for _, vm := range h.VMs() {
			vms[[2]string{h.ID, vm.ID}] = vm
		}
	}
	for r, err := range s.Catalog.Sessions.All(s.t.Context(), sessiontest.Project) {
		if err != nil {
			s.t.Fatal(err)
		}
		at := [2]string{r.HostID, r.ExecutionID}
		vm, exists := vms[at]
		switch {
		case r.State.Passing(), r.TTL != "" && r.Alive(), !r.Deadline.IsZero() && r.Alive():
			found = append(found, fmt.Sprintf("%s is still %s, with the ttl %q and the deadline %v", r.ID, r.State, r.TTL, r.Deadline))
		case r.State == api.SessionRunning && (!exists || vm.Exited || vm.Paused):
			found = append(found, fmt.Sprintf("%s is running, but its VM is %+v", r.ID, vm))
		case r.State == api.SessionRunning, r.Unsalvaged && vm.Exited:
			delete(vms, at)
		}
	}
	for at, vm := range vms {
		found = append(found, fmt.Sprintf("no record needs %+v on %s", vm, at[0]))
	}
	return found
}
