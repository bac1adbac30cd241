package email_test

import (
	"fmt"
	"net/smtp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (w world) content() api.ActionContent {
	return must(w.Operator().Content(w.t.Context(), w.Project, w.Actions()[0].ID))
}

func TestAMessageIsKept(t *testing.T) {
	each(t, map[string]func(world){
		"with its envelope and its reply, and without the login": func(w world) {
			login := smtp.PlainAuth("", "postie", password, mailHost)
			w.expect(w.sendOn(w.NewSession(), 587, login, letter("Please pay."), ann, bob), sent)
			kept, got := w.content(), w.delivered(1)[0]
			w.equal("the login upstream", got.Password, password)
			w.equal("the envelope", fmt.Sprint(kept.Request.Header), "map[Envelope-From:[agent@example.com] Envelope-To:[ann@example.org bob@example.org]]")
			w.equal("the message", string(kept.Request.Body), got.Data)
			w.equal("its size, and whether it is partial", fmt.Sprint(kept.Request.BodyBytes, kept.Request.Partial), fmt.Sprint(len(got.Data), false))
			w.equal("the reply", fmt.Sprint(kept.Response.Status, " ", string(kept.Response.Body)), "250 2.0.0 OK: queued")
		},
		"cut to size": func(w world) {
			w.expect(w.send(w.NewSession(), letter(strings.Repeat("Please pay.\n", 20_000))), sent)
			kept, whole := w.content().Request, w.delivered(1)[0].Data
			w.equal("its length", len(kept.Body) > 60<<10 && len(kept.Body) <= api.MaxRecordedRequestBytes, true)
			w.equal("it is the start", strings.HasPrefix(whole, string(kept.Body)), true)
			w.equal("its size, and whether it is partial", fmt.Sprint(kept.BodyBytes, kept.Partial), fmt.Sprint(len(whole), true))
		},
		"unless the rule says not to": func(w world) {
			w.allow(api.EgressRule{RecordRequests: new(false)})
			w.expect(w.send(w.NewSession(), letter("Please pay.")), sent)
			w.equal("the request", w.content().Request, (*api.RecordedRequest)(nil))
		},
	})
}

func TestAHeldMessageIsToldWhichFieldsDiffer(t *testing.T) {
	about := func(subject string) string { return strings.Replace(letter("Please pay."), "Your invoice", subject, 1) }
	// diverge has two forks each send a message, and returns the reply to the second.
	diverge := func(w world, second string, to ...string) outcome {
		g := w.NewSession()
		fork := g.Fork(g.Checkpoint(), api.LedgerShared)
		w.expect(w.send(g, about("Confidential")), sent)
		return w.send(fork, second, to...)
	}
	each(t, map[string]func(world){
		"by a selector that then works in ignore, and by no value": func(w world) {
			got := w.expect(diverge(w, about("Reworded")), held)
			w.mentions(got, "It differs from that write in header.subject.")
			w.equal("a subject in "+got.text, strings.Contains(got.text, "Confidential") || strings.Contains(got.text, "Reworded"), false)
			w.allow(api.EgressRule{Routes: []api.Route{{Path: "/", Ignore: []string{"header.subject"}}}})
			w.expect(diverge(w, about("Reworded")), replayed)
		},
		"in the envelope too, and not those that are ignored": func(w world) {
			w.allow(api.EgressRule{Routes: []api.Route{{Path: "/", Ignore: []string{"header.Subject"}}}})
			w.mentions(w.expect(diverge(w, about("Reworded"), ann, bob), held), "It differs from that write in envelope.to")
		},
	})
}
