package gateway_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	sharing "github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/together"
)

// crowd has each guest post an order, so that the commits that follow a failpoint all
// wait at once. Those that are then shared get a fate. It counts each kind of reply.
func (w world) crowd(point string, fate gatewaytest.Fault, guests ...*guest) string {
	var arrived, blocked, queued atomic.Int64
	goOn, unblock := make(chan struct{}), make(chan struct{})
	hooks.Store(w.Host, func(name string) {
		if name == point && arrived.Add(1) <= int64(len(guests)) {
			<-goOn
		} else if name == sharing.PointQueued && blocked.Load() >= sharing.Slots {
			queued.Add(1)
		}
	})
	replies := make(chan string, 1)
	go func() { replies <- together(len(guests), func(i int) reply { return post(guests[i], order) }) }()
	eventually(w.t, "all have reached "+point, func() bool { return arrived.Load() >= int64(len(guests)) })

	var struck atomic.Bool
	w.Host.Etcd.Shared.Store(0)
	w.Host.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
		if blocked.Add(1) <= sharing.Slots {
			<-unblock
		} else if strings.Count(strings.Join(keys, " "), "/actions/") == len(guests) && !struck.Swap(true) {
			return fate
		}
		return gatewaytest.Healthy
	})
	for range sharing.Slots {
		other := w.NewSession()
		defer func(done <-chan reply) { w.expect(<-done, genuine) }(later(func() reply { return post(other, reworded) }))
	}
	eventually(w.t, "no slot is free", func() bool { return blocked.Load() == sharing.Slots })
	close(goOn)
	eventually(w.t, "all are waiting", func() bool { return queued.Load() == int64(len(guests)) })
	close(unblock)
	return <-replies
}

func TestSessionsShareCommits(t *testing.T) {
	const count = 5
	sessions := func(w world) (all []*guest) {
		for range count {
			all = append(all, w.NewSession())
		}
		return all
	}
	allSent := func(point string, fate gatewaytest.Fault) func(world) {
		return func(w world) {
			w.equal("replies", w.crowd(point, fate, sessions(w)...), fmt.Sprint(map[string]int{genuine: count}))
			w.equal("a commit was shared", w.Host.Etcd.Shared.Load() > 0, true)
			w.effects(count + sharing.Slots)
		}
	}
	each(t, map[string]func(world){
		"claims":                          allSent(ledger.PointConnected, gatewaytest.Healthy),
		"results":                         allSent(ledger.PointSent, gatewaytest.Healthy),
		"claims whose reply is lost":      allSent(ledger.PointConnected, gatewaytest.ReplyLost),
		"claims that are refused at once": allSent(ledger.PointConnected, gatewaytest.Refused),
		"claims that land late":           allSent(ledger.PointConnected, gatewaytest.Delayed),
		"results whose reply is lost are all kept": func(w world) {
			guests := sessions(w)
			w.equal("replies", w.crowd(ledger.PointSent, gatewaytest.ReplyLost, guests...), fmt.Sprint(map[string]int{"502 not_recorded": count}))
			for _, g := range guests {
				w.expect(post(g, order), replayed)
			}
			w.effects(count + sharing.Slots)
		},
		"of forks that claim at once, one sends": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			forks := []*guest{g, g.Fork(before, api.LedgerShared), g.Fork(before, api.LedgerShared)}
			w.equal("replies", w.crowd(ledger.PointConnected, gatewaytest.Healthy, forks...), fmt.Sprint(map[string]int{genuine: 1, replayed: 2}))
			w.effects(1 + sharing.Slots)
		},
	})
}
