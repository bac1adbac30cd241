package gateway_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (w world) contentOf(r reply) api.ActionContent {
	return must(w.Operator().Content(w.t.Context(), w.Project, r.header.Get(api.HeaderAction)))
}

func TestAWritesRequestIsKept(t *testing.T) {
	each(t, map[string]func(world){
		"with its answer, and without credentials, which upstream still gets": func(w world) {
			id := w.SetSecret("pay", "hush-rule", time.Time{})
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{SecretID: id, Header: "X-Odd"}})
			shown := w.contentOf(w.expect(postTo(w.NewSession(), charges+"?mode=live&api_key=hush-query", `{"amount":1,"password":"hush-body"}`,
				"Authorization", "Bearer hush-bearer", "Cookie", "s=hush-cookie", "X-Api-Key", "hush-key", "X-Odd", "hush-own", "X-Order", "7"), genuine))
			w.equal("the query", shown.Request.Query, "mode=live&api_key=[removed]")
			w.equal("the body", string(shown.Request.Body), `{"amount":1,"password":"[removed]"}`)
			w.equal("a header", shown.Request.Header["X-Order"][0], "7")
			w.equal("a credential in the headers", strings.Contains(fmt.Sprint(shown.Request.Header), "hush"), false)
			w.equal("partial", shown.Request.Partial, false)
			w.equal("the answer", string(shown.Response.Body), `{"effect":1}`)
			w.equal("credentials upstream", strings.Count(fmt.Sprint(w.Upstream.Effects()), "hush"), 6)
		},
		"decompressed, and cut to size": func(w world) {
			var packed bytes.Buffer
			zipper := gzip.NewWriter(&packed)
			must(io.WriteString(zipper, strings.Repeat("long ", 100_000)))
			check(zipper.Close())
			kept := w.contentOf(w.expect(post(w.NewSession(), packed.String(), "Content-Encoding", "gzip"), genuine)).Request
			w.equal("its start", string(kept.Body[:9]), "long long")
			w.equal("its length", len(kept.Body) > 60<<10 && len(kept.Body) < api.MaxRecordedRequestBytes, true)
			w.equal("partial", kept.Partial, true)
			w.equal("its size as sent", kept.BodyBytes, int64(packed.Len()))
		},
		"but not a body that cannot be searched for credentials": func(w world) {
			kept := w.contentOf(w.expect(post(w.NewSession(), order, "Content-Encoding", "br"), genuine)).Request
			w.equal("what is kept", fmt.Sprint(len(kept.Body), kept.Partial), "0 true")
		},
		"with a push's refs in place of its pack": func(w world) {
			newGitServer(w, "").forks("a")[0].run("git push")
			body := must(w.Operator().Content(w.t.Context(), w.Project, w.Actions()[0].ID)).Request.Body
			w.equal(string(body), regexp.MustCompile(`^\w{40} \w{40} refs/heads/main\n$`).Match(body), true)
		},
		"unless the rule says not to": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, RecordRequests: new(false)})
			g := w.NewSession()
			before := g.Checkpoint()
			shown := w.contentOf(w.expect(post(g, order), genuine))
			w.equal("the request", shown.Request, (*api.RecordedRequest)(nil))
			w.equal("the answer", shown.Response.Status, 200)
			w.equal("the fields", w.expect(post(g.Restore(before), reworded), held).refusal().Nearest.Summary(), "")
		},
	})
}

func TestAHoldExplainsItself(t *testing.T) {
	each(t, map[string]func(world){"by selectors that then work in ignore, and not by a sibling's values": func(w world) {
		// diverge has two forks make one write, each with values of its own.
		diverge := func() (*guest, reply) {
			g := w.NewSession()
			fork := g.Fork(g.Checkpoint(), api.LedgerShared)
			write := func(g *guest, own string) reply {
				return postTo(g, charges+"?at="+own, `{"amount":1,"lines":[{"note":"`+own+`"}]}`, "X-Nonce", own)
			}
			w.expect(write(g, "private"), genuine)
			return fork, write(fork, "mine")
		}
		fork, got := diverge()
		refusal := w.expect(got, held).refusal()
		const names = "body.lines.0.note, header.x-nonce and query.at"
		w.equal("the nearest", refusal.Nearest.ActionID, w.Actions()[0].ID)
		w.equal(refusal.Message, strings.HasSuffix(refusal.Message, "It differs from that write in "+names+"."), true)
		w.equal("the sibling's value", strings.Contains(got.body, "private"), false)
		check(w.Host.Gateway.AddHolds(w.t.Context(), fork.Session))
		w.equal("for an operator", fork.Session.Holds[0].Nearest.Summary(), names)

		w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Method: "POST", Path: "/v1/charges", Ignore: refusal.Nearest.Fields}}})
		_, got = diverge()
		w.expect(got, replayed)
	}})
}
