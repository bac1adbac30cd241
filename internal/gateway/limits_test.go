package gateway_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const overQuota = "403 quota_exceeded"

// beginPost sends the head of a write, and none of its body.
func (w world) beginPost(g *guest, length int) net.Conn {
	conn := must(g.Dial(w.t.Context(), "tcp", payHost+":80"))
	w.t.Cleanup(func() { _ = conn.Close() })
	must(fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", payHost, length))
	return conn
}

// hoardMemory has a guest take all its room for bodies. No socket holds that much,
// so the gateway has made room by the time that each copy ends.
func (w world) hoardMemory(g *guest) (hoard []net.Conn) {
	for range 2 {
		conn := w.beginPost(g, gateway.MaxRequestBytes)
		must(io.CopyN(conn, zeros{}, gateway.MaxRequestBytes-1))
		hoard = append(hoard, conn)
	}
	return hoard
}

func closeAll(conns []net.Conn) {
	for _, conn := range conns {
		check(conn.Close())
	}
}

// withQuota gives the world a host that has one.
func (w world) withQuota(quota ledger.Usage) {
	w.Quota = quota
	w.Host = w.StartHost(w.Host.ID)
}

func claimOnce(g *guest, key string) reply {
	return postTo(g, "http://"+api.GuestAPIHost+"/v1/once", fmt.Sprintf(`{"key":%q,"command":["true"]}`, key))
}

func TestOneGuestCannotTakeWhatItsNeighboursNeed(t *testing.T) {
	each(t, map[string]func(world){
		"memory": func(w world) {
			greedy, other, large := w.NewSession(), w.NewSession(), strings.Repeat("x", 2<<20)
			hoard := w.hoardMemory(greedy)
			waiting := later(func() reply { return post(greedy, large) })
			w.expect(post(greedy, order), genuine)
			w.expect(post(other, large), genuine)
			w.effects(2)
			closeAll(hoard)
			w.expect(<-waiting, genuine)
		},
		"the host's memory": func(w world) {
			var hoard []net.Conn
			for range 4 {
				hoard = append(hoard, w.hoardMemory(w.NewSession())...)
			}
			other := w.NewSession()
			waiting := later(func() reply { return post(other, strings.Repeat("x", 8<<20)) })
			w.expect(post(other, strings.Repeat("x", 512<<10)), genuine)
			w.effects(1)
			closeAll(hoard)
			w.expect(<-waiting, genuine)
		},
		"connections": func(w world) {
			greedy, other := w.NewSession(), w.NewSession()
			var hoard []net.Conn
			for range 600 {
				hoard = append(hoard, w.beginPost(greedy, 10))
			}
			waiting := later(func() reply { return rawExchange(greedy, order) })
			w.expect(post(other, order), genuine)
			other.Checkpoint()
			w.equal("answered past the limit on connections", len(waiting), 0)
			closeAll(hoard)
			w.expect(<-waiting, genuine)
		},
		"DNS queries": func(w world) {
			greedy, other := w.NewSession(), w.NewSession()
			query, awaited := new(dns.Msg).SetQuestion(payHost+".", dns.TypeA), greedy.Port.ExhaustQueries()
			conn := must(dns.Dial("udp", greedy.DNS))
			defer conn.Close()
			check(conn.WriteMsg(query))
			eventually(w.t, "the query waits", awaited)
			_, _, err := (&dns.Client{Timeout: time.Minute}).Exchange(query, other.DNS)
			check(err)
		},
		"writes, which get no success if the wait is cut short": func(w world) {
			for range 100 { // the answer races with the end of the connection
				g := w.NewSession()
				awaited := g.Port.ExhaustLedgerCalls()
				waiting := later(func() reply { return rawExchange(g, order) })
				eventually(w.t, "the write waits", awaited)
				g.Port.Close()
				if got := (<-waiting).String(); got != "reset" {
					w.equal("the answer", got, "503 "+string(api.RefusedBusy))
				}
			}
			w.effects(0)
		},
		"etcd": func(w world) {
			w.withQuota(ledger.Usage{Etcd: 20 << 10})
			g, sent := w.NewSession(), 0
			before := g.Checkpoint()
			for ; sent < 100 && post(g, fmt.Sprint(sent)).String() == genuine; sent++ {
			}
			w.equal(fmt.Sprint("stopped after ", sent), sent > 5 && sent < 20, true)
			refusal := w.expect(post(g, order), overQuota).refusal()
			w.equal("the way out", strings.Contains(refusal.Message, "--max-ledger-mib"), true)
			w.expect(claimOnce(g, "job"), overQuota)
			w.expect(get(g, charges), genuine)
			w.expect(post(w.NewSession(), order), genuine)
			w.expect(post(g.Fork(g.Checkpoint(), api.LedgerShared), order), genuine)

			g = w.restart(g.Restore(before))
			w.expect(post(g, "0"), replayed)
			refusal = w.expect(post(g, "1", "Idempotency-Key", "new"), overQuota).refusal()
			w.equal("the actions that it repeats", len(refusal.Actions), 1)
			w.waive(g, api.WaiverCreate{All: true})
			w.expect(post(g, reworded), overQuota)
		},
		"the store": func(w world) {
			w.withQuota(ledger.Usage{Store: 1 << 20})
			w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) { _, _ = io.CopyN(out, zeros{}, 600<<10) })
			g := w.NewSession()
			w.expect(post(g, "1"), genuine)
			w.expect(post(g, "2"), genuine)
			w.expect(post(g, "3"), overQuota)
		},
		"unfinished commands under once": func(w world) {
			g := w.NewSession()
			w.equal("claims", together(ledger.MaxUnfinished+10, func(i int) reply { return claimOnce(g, fmt.Sprint(i)) }),
				fmt.Sprintf("map[202:%d %s:10]", ledger.MaxUnfinished, overQuota))
			w.expect(post(g, order), genuine)
			var doubts []api.Action
			eventually(w.t, "one is in doubt", func() bool {
				doubts = must(w.Operator().List(w.t.Context(), w.Project, ledger.Filter{State: api.ActionInDoubt}, "")).Items
				return len(doubts) > 0
			})
			w.resolve(doubts[0].ID, api.ActionResolve{Happened: true})
			eventually(w.t, "there is room for one more", func() bool { return claimOnce(g, "last").status == http.StatusAccepted })
		},
	})
}

func TestClosingAGatewayWaitsForAllThatItStarted(t *testing.T) {
	each(t, map[string]func(world){"a write whose guest has gone": func(w world) {
		g, reached, proceed := w.NewSession(), make(chan struct{}), make(chan struct{})
		w.at(ledger.PointDecided, func() { close(reached); <-proceed })
		defer rawPost(g, order).Close()
		<-reached
		g.Port.Close()
		// This outlasts all of Close's own time-outs, and a slow machine cannot fail it.
		defer time.AfterFunc(7*time.Second, func() { close(proceed) }).Stop()
		g.Host.Stop()
		w.equal("entries in the log", len(must(g.Host.Gateway.EgressLog(g.Session.ID, "")).Items), 1)
	}})
}
