package gateway_test

import (
	"net/http"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// crash kills a guest's host, and starts it again.
func (w world) crash(g *guest) *guest {
	g.Host.Kill()
	g.Host.Stop()
	return w.restart(g)
}

// dieAt kills the host at a failpoint, and returns a channel that is closed once it is dead.
func (w world) dieAt(point string) <-chan struct{} {
	dead, host := make(chan struct{}), w.Host
	w.at(point, func() { host.Kill(); close(dead) })
	return dead
}

func TestAKilledHostForgetsNoAnswerThatAGuestRead(t *testing.T) {
	each(t, map[string]func(world){
		"the same write, repeated across kills": func(w world) {
			g := w.NewSession()
			for range 3 {
				for range 3 {
					w.expect(post(g, order), genuine)
				}
				g = w.crash(g)
			}
			w.expect(post(g, reworded), genuine)
			w.effects(10)
		},
		"a later fork is not held": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			g = w.crash(g)
			w.expect(post(g.Restore(g.Checkpoint()), reworded), genuine)
		},
		"killed twice before the marks could be stored": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			g.Host.Kill()
			g.Host.Stop()
			w.Host = w.StartHost(g.Host.ID)
			w.Host.Etcd.Disturb(func([]string) gatewaytest.Fault { return gatewaytest.Refused })
			w.expect(post(w.crash(w.Attach(w.Host, g.Session)), order), genuine)
		},
		"killed the instant that the answer was written": func(w world) {
			g, dead := w.NewSession(), w.dieAt(gateway.PointAnswered)
			w.expect(post(g, order), genuine)
			<-dead
			w.expect(post(w.crash(g), order), genuine)
		},
		"killed with the answer written, which the guest then leaves unread": func(w world) {
			g, dead := w.NewSession(), w.dieAt(gateway.PointAnswered)
			conn := rawPost(g, order)
			<-dead
			check(conn.Close())
			w.expect(rawExchange(w.crash(g), order), replayed)
		},
		"killed before the answer was written": func(w world) {
			g, dead := w.NewSession(), w.dieAt(ledger.PointRecorded)
			w.expect(post(g, order), "reset")
			<-dead
			w.expect(post(w.crash(g), order), replayed)
		},
		"word of a doubt is remembered": func(w world) {
			g := w.NewSession()
			w.failOnce(http.StatusInternalServerError, true)
			w.expect(post(g, order), inDoubt)
			g = w.crash(g)
			w.expect(postTo(g, charges+"/other", order), genuine)
			w.expect(post(g, order), inDoubt)
		},
		"a rollback takes nothing from the execution before it": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(post(g, order), genuine)
			g.Host.Kill()
			g.Host.Stop()
			w.expect(post(g.Supplant(w.StartHost(g.Host.ID), before), order), replayed)
		},
	})
}
