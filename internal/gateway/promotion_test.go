package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// finish runs an approval or a promotion again after a crash, as an operator would.
func (w world) finish(again func() error) {
	w.Host.Stop()
	w.Host = w.StartHost(w.Host.ID)
	eventually(w.t, "nothing is being sent", func() bool {
		return !slices.ContainsFunc(w.Actions(), func(a api.Action) bool { return a.State == api.ActionSending })
	})
	for _, action := range w.Actions() {
		if action.State == api.ActionInDoubt {
			w.stops("is in doubt")(nil, again())
			w.resolve(action.ID, api.ActionResolve{Happened: len(w.Upstream.Effects()) > 0})
		}
	}
	check(again())
}

func TestAHostThatIsKilledSendsEachProposalOnce(t *testing.T) {
	cases := map[string]func(world){}
	points := []string{ledger.PointDecided, ledger.PointConnected, ledger.PointClaimed, ledger.PointSent, ledger.PointRecorded, ledger.PointDelivered, ledger.PointSettled}
	for _, point := range points {
		cases["an approval, at "+point] = func(w world) {
			w.Allow(approving("1ms"))
			g := w.NewSession()
			w.expect(post(g, order), awaiting)
			dead := w.dieAt(point)
			_, _ = w.approve(g.Proposals()[0]) // a dead host's answer reaches no one
			<-dead
			other := w.StartHost(api.NewID("hst"))
			w.finish(func() error {
				_, err := other.Gateway.Approve(w.t.Context(), w.Project, g.Proposals()[0].ID, "")
				return err
			})
			w.arrived(order)
			w.proposalStates(g, "sent")
		}
	}
	for _, point := range append(points, ledger.PointPromotionBegun, ledger.PointPromotionRejected, ledger.PointPromotionFinished) {
		cases["a promotion, at "+point] = func(w world) {
			forks, dead := w.siblings("a", "b"), w.dieAt(point)
			_, _ = forks[0].Promote(w.Host) // as above
			<-dead
			other := w.StartHost(api.NewID("hst"))
			w.stops("sibling")(forks[1].Promote(other))
			w.finish(func() error {
				_, err := forks[0].Promote(other)
				return err
			})
			w.arrived("a1 a2")
			w.proposalStates(forks[1], "rejected rejected")
		}
	}
	each(t, cases)
}

func TestPromotion(t *testing.T) {
	each(t, map[string]func(world){
		"of two at once on two hosts, one wins": func(w world) {
			hosts := []*gatewaytest.Host{w.Host, w.StartHost(api.NewID("hst"))}
			var winners []string
			for range 5 {
				forks, failures := w.siblings("a", "b"), [2]error{}
				var both sync.WaitGroup
				for i, g := range forks {
					both.Go(func() { _, failures[i] = g.Promote(hosts[i]) })
				}
				both.Wait()
				w.equal("whether exactly one won", (failures[0] == nil) != (failures[1] == nil), true)
				winners = append(winners, map[bool]string{true: "a1 a2", false: "b1 b2"}[failures[0] == nil])
			}
			w.arrived(strings.Join(winners, " "))
		},
		"what is staged meanwhile follows in order": func(w world) {
			g := w.stage(w.NewStaged(), "1", "2")
			late := map[string]string{ledger.PointSent: "3", ledger.PointPromotionRejected: "4"}
			hooks.Store(w.Host, func(point string) {
				if point == ledger.PointSent || point == ledger.PointPromotionRejected {
					body := late[point]
					delete(late, point)
					if body != "" {
						w.stage(g, body)
					}
				}
			})
			must(g.Promote(w.Host))
			w.expect(post(g, "5"), genuine)
			w.arrived("1 2 3 4 5")
		},
		"with a list, it sends nothing else": func(w world) {
			g := w.stage(w.NewStaged(), "1")
			promote := func(only ...string) (api.Promotion, error) {
				create := api.PromotionCreate{SessionID: g.Session.ID, Only: append([]string{}, only...), Force: true}
				return w.Host.Gateway.Promote(w.t.Context(), w.Project, create)
			}
			w.stops("not among")(promote())
			var late sync.Once
			hooks.Store(w.Host, func(point string) {
				if point == ledger.PointPromotionRejected {
					late.Do(func() { w.stage(g, "2") })
				}
			})
			w.stops("not among")(promote(g.Proposals()[0].ID))
			w.arrived("1")
			must(promote(g.Proposals()[1].ID))
			w.arrived("1 2")
		},
		"a retry with the same key does not send again what was turned down": func(w world) {
			other := w.StartHost(api.NewID("hst"))
			for _, status := range []int{http.StatusBadRequest, http.StatusTooManyRequests} {
				g := w.stage(w.NewStaged(), "1")
				promote := func(through *gatewaytest.Host, key string) (api.Promotion, error) {
					return through.Gateway.Promote(w.t.Context(), w.Project, api.PromotionCreate{SessionID: g.Session.ID, Key: key})
				}
				// The service would accept a second send.
				w.failOnce(status, false)
				w.stops(fmt.Sprint("status ", status))(promote(w.Host, "first"))
				w.stops(fmt.Sprint("status ", status))(promote(other, "first"))
				must(promote(other, "second"))
				w.proposalStates(g, "sent")
			}
			w.arrived("1 1")
		},
		"an approval's retry with the same key does not send again what was turned down": func(w world) {
			other := w.StartHost(api.NewID("hst"))
			for _, status := range []int{http.StatusBadRequest, http.StatusTooManyRequests} {
				g := w.stage(w.NewStaged(), "1")
				approve := func(through *gatewaytest.Host, key string) (api.Proposal, error) {
					return through.Gateway.Approve(w.t.Context(), w.Project, g.Proposals()[0].ID, key)
				}
				w.failOnce(status, false)
				w.stops(fmt.Sprint("status ", status))(approve(w.Host, "first"))
				w.stops(fmt.Sprint("status ", status))(approve(other, "first"))
				must(approve(other, "second"))
				must(approve(w.Host, "first"))
				w.proposalStates(g, "sent")
			}
			w.arrived("1 1")
		},
		"it stops at a write that fails, and can be abandoned": func(w world) {
			forks := w.siblings("a", "b")
			w.failOnce(http.StatusBadRequest, false)
			w.stops("status 400")(forks[0].Promote(w.Host))
			w.stops("--abandon")(forks[1].Promote(w.Host))
			w.stops("--abandon")(w.approve(forks[1].Proposals()[0]))
			check(w.Operator().AbandonPromotion(w.t.Context(), forks[0].Session))
			must(forks[1].Promote(w.Host))
			w.arrived("b1 b2")
		},
		"a write that failed is tried afresh": func(w world) {
			g := w.stage(w.NewStaged(), "1", "2")
			w.failOnce(http.StatusBadRequest, false)
			w.stops("status 400")(g.Promote(w.Host))
			must(g.Promote(w.Host))
			w.arrived("1 2")
		},
		"it stops at a hold, until a waiver": func(w world) {
			source := w.NewSession()
			g := w.StartStaged(w.Host, source.Session.FamilyID, "", source.Checkpoint())
			w.expect(post(source, "direct"), genuine)
			w.stops("cairn ledger waive")(w.stage(g, "staged").Promote(w.Host))
			w.waive(g, api.WaiverCreate{All: true})
			must(g.Promote(w.Host))
			w.arrived("direct staged")
		},
		"it stops at a write that was sent and then rolled back": func(w world) {
			g := w.NewStaged()
			before := g.Checkpoint()
			must(w.approve(w.stage(g, order).Proposals()[0]))
			w.stops("cairn ledger waive")(w.stage(g.Restore(before), reworded).Promote(w.Host))
			w.arrived(order)
		},
		"it does not repeat a write whose resolution was corrected": func(w world) {
			g := w.stage(w.NewStaged(), "1", "2")
			w.failOnce(http.StatusInternalServerError, true)
			w.stops("is in doubt")(g.Promote(w.Host))
			doubted := w.awaitState(api.ActionInDoubt).ID
			w.resolve(doubted, api.ActionResolve{})
			w.resolve(doubted, api.ActionResolve{Happened: true, Correct: true})
			must(g.Promote(w.Host))
			w.arrived("1 2")
		},
		"it stops at a policy that is tightened midway": func(w world) {
			g := w.stage(w.NewStaged(), "1", "2")
			w.at(ledger.PointSettled, func() { w.Allow() })
			w.stops("egress_denied")(g.Promote(w.Host))
			w.reject(g.Proposals()[1], "")
			must(g.Promote(w.Host))
			w.arrived("1")
		},
	})
}
