package email_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAMessageIsSentOnce(t *testing.T) {
	each(t, map[string]func(world){
		"after a rollback and three forks": func(w world) {
			g := w.NewSession()
			before, first := g.Checkpoint(), letter("Please pay.")
			w.mentions(w.expect(w.send(g, first, ann, bob), sent), "OK: queued")
			g = g.Restore(before)
			w.mentions(w.expect(w.send(g, letter("Please pay."), bob, ann), replayed), "OK: queued")
			for _, port := range []int{25, 465, 587} {
				w.expect(w.sendOn(g.Fork(before, api.LedgerShared), port, nil, letter("Please pay."), ann, bob), replayed)
			}
			got := w.delivered(1)[0]
			w.equal("the message", got.Data, strings.ReplaceAll(first, "\n", "\r\n"))
			w.equal("its envelope", fmt.Sprint(got.From, got.To), fmt.Sprint(agent, []string{ann, bob}))
			w.equal("connections upstream", len(w.Upstream.Dialed()), 1)
			a := w.Actions()[0]
			w.equal("the action", fmt.Sprintln(a.State, a.Status, a.Method, a.Origin, a.Operation), "done 250 MAIL smtp://smtp.example.com to ann@example.org and 1 more\n")
			w.equal("the log", w.verdicts(g), "250 sent, 250 replayed")
		},
		"by forks that race": func(w world) {
			g := w.NewSession()
			before, results, counts := g.Checkpoint(), make(chan outcome), map[string]int{}
			for range 4 {
				fork := g.Fork(before, api.LedgerShared)
				go func() { results <- w.send(fork, letter("Please pay.")) }()
			}
			for range 4 {
				counts[(<-results).String()]++
			}
			w.equal("replies", fmt.Sprint(counts), "map[250 replayed:3 250 sent:1]")
			w.delivered(1)
		},
		"and a reworded one is held until a waiver": func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(w.send(g, letter("Please pay.")), sent)
			g = g.Restore(before)
			c := w.connect(g)
			w.mentions(w.expect(c.send(letter("Kindly pay.")), held), w.Actions()[0].ID)
			w.expect(c.send(letter("Please pay."), bob), held)
			w.delivered(1)
			eventually(w.t, "the hold is shown", func() bool { return len(must(w.Host.Gateway.Holds(w.t.Context()))) == 1 })
			must(w.Operator().Waive(w.t.Context(), g.Session, "operator", api.WaiverCreate{All: true}))
			w.expect(c.send(letter("Kindly pay.")), sent)
			w.delivered(2)
		},
		"for each declared key, on any port": func(w world) {
			w.allow(api.EgressRule{Routes: []api.Route{{Path: "/", Key: []string{"header.X-Invoice", "envelope.to"}, Ignore: []string{"header.X-Nonce"}}}})
			w.expect(w.send(w.NewSession(), letter("Please pay.", "X-Invoice: A-1", "X-Nonce: 1")), sent)
			g := w.NewSession()
			w.expect(w.sendOn(g, 465, nil, letter("Please pay.", "x-invoice: A-1", "X-Nonce: 2")), replayed)
			w.expect(w.send(g, letter("Kindly pay.", "X-Invoice: A-1"), "ANN@example.org"), "554 key_conflict")
			w.expect(w.send(g, letter("Please pay.")), "554 key_missing")
			w.expect(w.send(g, letter("Please pay.", "X-Invoice: A-1"), bob), sent)
			w.delivered(2)
			w.equal("the key", w.Actions()[0].Key, "envelope.to=ann@example.org header.X-Invoice=A-1")
		},
		"or not at all while the ledger is down": func(w world) {
			c := w.connect(w.NewSession())
			w.Host.Etcd.Down.Store(true)
			w.expect(c.send(letter("Please pay.")), "451 ledger_unavailable")
			w.untouched()
		},
	})
}

func TestAMessageInDoubtIsNotSentAgain(t *testing.T) {
	doubted := func(then func(world, *guest)) func(world) {
		return func(w world) {
			g := w.NewSession()
			w.cutAfterDot()
			w.expect(w.send(g, letter("Please pay.")), inDoubt)
			w.expect(w.send(g, letter("Please pay.")), inDoubt)
			w.expect(w.send(g, letter("Kindly pay.")), held)
			w.delivered(1)
			w.equal("its state", w.Actions()[0].State, api.ActionInDoubt)
			then(w, g)
		}
	}
	each(t, map[string]func(world){
		"until it did not happen": doubted(func(w world, g *guest) {
			w.resolve(api.ActionResolve{})
			w.expect(w.send(g, letter("Please pay.")), sent)
		}),
		"if it happened": doubted(func(w world, g *guest) {
			w.resolve(api.ActionResolve{Happened: true})
			w.expect(w.send(g, letter("Please pay.")), "554 already_happened")
			w.delivered(1)
		}),
		"if it happened, with any response": doubted(func(w world, g *guest) {
			body := "Queued\r\n550 No\x00\r\n" + strings.Repeat("x", 100_000)
			w.resolve(api.ActionResolve{Happened: true, Response: &api.Response{Status: http.StatusNotFound, Body: []byte(body)}})
			c := w.connect(g)
			w.mentions(w.expect(c.send(letter("Please pay.")), replayed), "Queued")
			check(c.Noop())
			w.delivered(1)
		}),
		"after a reply that the rule distrusts": func(w world) {
			w.allow(api.EgressRule{DoubtStatuses: []int{451}})
			g := w.NewSession()
			w.onData(func(net.Conn, func()) error { return &smtp.SMTPError{Code: 451, Message: "The filter timed out"} })
			w.mentions(w.expect(w.send(g, letter("Please pay.")), inDoubt), "The filter timed out")
			w.expect(w.send(g, letter("Please pay.")), inDoubt)
			w.delivered(0)
		},
		"after its host is killed": func(w world) {
			g := w.NewSession()
			taken, _ := w.stall()
			check(w.connect(g).write(letter("Please pay.")))
			<-taken
			w.Host.Kill()
			w.expect(w.send(w.Attach(w.StartHost(g.Host.ID), g.Session).Open(), letter("Please pay.")), inDoubt)
			w.delivered(1)
		},
	})
}

func TestUpstreamsRefusalIsPassedOn(t *testing.T) {
	afterDot := func(code int) func(world) {
		return func(w world) {
			c := w.connect(w.NewSession())
			w.onData(func(net.Conn, func()) error { return &smtp.SMTPError{Code: code, Message: "Not this one"} })
			w.mentions(w.expect(c.send(letter("Please pay.")), fmt.Sprint(code)), "Not this one")
			w.equal("its state", w.Actions()[0].State, api.ActionVoid)
			w.expect(c.send(letter("Please pay.")), sent)
			w.delivered(1)
		}
	}
	ofBob := func(code int, want string) func(world) {
		return func(w world) {
			w.mail.Behave(manner{Recipient: func(address string) error {
				if address == bob {
					return &smtp.SMTPError{Code: code, EnhancedCode: smtp.EnhancedCode{5, 1, 1}, Message: "No such user"}
				}
				return nil
			}})
			got := w.expect(w.send(w.NewSession(), letter("Please pay."), ann, bob), want)
			if code == 550 {
				w.equal("the reply", got.text, "5.1.1 No such user\nThis message was sent to no one, because smtp.example.com refused the recipient <bob@example.org>.")
			}
			w.untouched()
		}
	}
	each(t, map[string]func(world){
		"for now":                    afterDot(452),
		"for good":                   afterDot(550),
		"of one recipient":           ofBob(550, "550"),
		"but not a stray acceptance": ofBob(221, "451 upstream_unreachable"),
	})
}
