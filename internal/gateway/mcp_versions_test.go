package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	resumableMCP = "2025-11-25"
	statelessMCP = "2026-07-28"
)

var mcpRule = api.EgressRule{Host: payHost, Presets: []string{"mcp"}}

// callTool calls send with no SDK. params holds its members besides the name.
func callTool(g *guest, version, params string) reply {
	body := `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"send",` + params + `}}`
	return postTo(g, mcpURL, body, "Mcp-Protocol-Version", version, "Mcp-Session-Id", "s1")
}

func (r reply) resultType() string {
	var message struct{ Result struct{ ResultType string } }
	check(json.Unmarshal([]byte(r.body), &message))
	return message.Result.ResultType
}

func TestMCPVersions(t *testing.T) {
	cases := map[string]func(world){
		"a refusal and an operator's answer have a result type": func(w world) {
			w.Allow(mcpRule)
			g := w.NewSession()
			w.failOnce(http.StatusInternalServerError, true)
			const params = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + statelessMCP + `"}`
			w.equal("refusal", w.expect(callTool(g, statelessMCP, params), "200 in_doubt").resultType(), "complete")
			byHand := &api.Response{Status: http.StatusOK, Body: []byte(`{"jsonrpc":"2.0","result":{"content":[]},"id":0}`)}
			w.resolve(w.Actions()[0].ID, api.ActionResolve{Happened: true, Response: byHand})
			w.equal("replay", w.expect(callTool(g, statelessMCP, params), replayed).body,
				`{"jsonrpc":"2.0","result":{"resultType":"complete","content":[]},"id":7}`)
		},
		"a call that expects a task is refused with an error": func(w world) {
			w.Allow(mcpRule)
			w.failOnce(http.StatusInternalServerError, true)
			var message struct{ Error struct{ Data api.Refusal } }
			check(json.Unmarshal([]byte(callTool(w.NewSession(), resumableMCP, `"task":{}`).body), &message))
			w.equal("error", message.Error.Data.Code, api.RefusedInDoubt)
		},
	}
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", resumableMCP, statelessMCP} {
		cases[version+": the client reads a refusal and a replay"] = func(w world) {
			m, g, ctx := newMailServer(w, mcp.StreamableHTTPOptions{Stateless: version == statelessMCP}), w.NewSession(), w.t.Context()
			m.version = version
			before := g.Checkpoint()
			w.equal("first", m.connect(g)(ctx, "a"), "mail 1")
			send := m.connect(g.Restore(before))
			w.equal("reworded", send(ctx, "b"), "unseen_actions (tool error)")
			w.equal("retry", send(ctx, "a"), "mail 1")
		}
	}
	each(t, cases)
}

func TestMCPConfirmations(t *testing.T) {
	keyed := mcpRule
	keyed.Routes = []api.Route{{Method: "POST", Path: "/mcp", Key: []string{"body.params.arguments.to"}}}
	begin := func(w world, rule api.EgressRule, plainJSON bool) (*mailServer, *guest) {
		m := newMailServer(w, mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: plainJSON})
		m.version = statelessMCP
		w.Allow(rule)
		return m, w.NewSession()
	}
	round := func(g *guest, more string) reply {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"send","arguments":{"to":"boss"},` + more +
			`"_meta":{"io.modelcontextprotocol/protocolVersion":"` + statelessMCP + `","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}`
		return postTo(g, mcpURL, body, "Accept", "application/json, text/event-stream",
			"Mcp-Protocol-Version", statelessMCP, "Mcp-Method", "tools/call", "Mcp-Name", "send")
	}
	const accept, decline = `"requestState":"question 1","inputResponses":{"sure":{"action":"accept"}},`,
		`"requestState":"question 1","inputResponses":{"sure":{"action":"decline"}},`

	cases := map[string]func(world){
		"a declared key gives another session the result": func(w world) {
			m, g := begin(w, keyed, false)
			w.equal("first", m.connect(g)(w.t.Context(), boss), "mail 1")
			w.equal("other", m.connect(w.NewSession())(w.t.Context(), boss), "mail 1")
			w.equal("questions", m.asked.Load(), int64(1))
		},
		"a deliberate repeat is asked about and sent": func(w world) {
			m, g := begin(w, mcpRule, false)
			send := m.connect(g)
			w.equal("mails", send(w.t.Context(), boss)+", "+send(w.t.Context(), boss), "mail 1, mail 2")
		},
		"a question that was never answered holds nothing": func(w world) {
			m, g := begin(w, mcpRule, true)
			before := g.Checkpoint()
			w.equal("question", round(g, "").resultType(), "input_required")
			w.equal("other mail", m.connect(g.Restore(before))(w.t.Context(), "a"), "mail 1")
		},
	}
	for name, c := range map[string]struct {
		rule    api.EgressRule
		refusal string
	}{"no key": {mcpRule, "200 unseen_actions"}, "a key": {keyed, "200 key_conflict"}} {
		cases[name+": a rollback to before the call sends one mail"] = func(w world) {
			m, g := begin(w, c.rule, false)
			before := g.Checkpoint()
			w.equal("first", m.connect(g)(w.t.Context(), boss), "mail 1")
			send := m.connect(g.Restore(before))
			w.equal("again", send(w.t.Context(), boss), "mail 1")
			w.equal("next", send(w.t.Context(), "a"), "mail 2")
		}
		cases[name+": forks between the rounds send one mail"] = func(w world) {
			m, g := begin(w, c.rule, true)
			w.equal("question", round(g, "").resultType(), "input_required")
			between := g.Checkpoint()
			forks := []*guest{g, g.Fork(between, api.LedgerShared), g.Fork(between, api.LedgerShared)}
			w.equal("replies", together(3, func(i int) reply { return round(forks[i], accept) }), "map[200:1 200 replayed:2]")

			late := g.Fork(between, api.LedgerShared)
			w.expect(round(late, decline), c.refusal)
			// An agent cannot repeat a later round, which its SDK made. It can only call again.
			w.equal("result", strings.Contains(w.expect(round(late, ""), replayed).body, "mail 1"), true)
			w.equal("mails", m.sent.Load(), int64(1))
		}
	}
	each(t, cases)
}

// streamInParts has upstream answer a call with the first part, and each GET that
// resumes it with the next. A part that is a number is a status.
func (w world) streamInParts(parts ...any) {
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		part := parts[w.Upstream.Count(r)-1]
		if status, ok := part.(int); ok {
			out.WriteHeader(status)
			return
		}
		out.Header().Set("Content-Type", "text/event-stream")
		must(fmt.Fprint(out, part))
	})
}

// resumptions lists upstream's requests, each with the event that it resumes from.
func (w world) resumptions() (list string) {
	for _, e := range w.Upstream.Effects() {
		list += fmt.Sprintf("%s %s;", e.Method, e.Header.Get("Last-Event-Id"))
	}
	return list
}

func TestMCPStreamsAreFollowed(t *testing.T) {
	const (
		primed   = "id: 1\nretry: 1\ndata:\n\n"
		progress = `data: {"jsonrpc":"2.0","method":"notifications/progress"}` + "\n\n"
		result   = `data: {"jsonrpc":"2.0","id":7,"result":{"content":[]}}` + "\n\n"
	)
	call := func(g *guest) reply { return callTool(g, resumableMCP, `"arguments":{}`) }
	each(t, map[string]func(world){
		"the SDK's server closes the stream, and its client gets the result": func(w world) {
			m, g := newMailServer(w, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}), w.NewSession()
			m.version = resumableMCP
			before := g.Checkpoint()
			w.equal("first", m.connect(g)(w.t.Context(), abroad), "mail 1")
			w.equal("replay", m.connect(g.Restore(before))(w.t.Context(), abroad), "mail 1")
		},
		"through half an event, a failure and an empty poll": func(w world) {
			rule := mcpRule
			rule.Credential = &api.Credential{SecretID: w.SetSecret("token", "the-token", time.Time{}), Header: "Authorization"}
			w.Allow(rule)
			w.streamInParts(primed, "id: 2\n"+progress+"id: 3\ndata: {", http.StatusBadGateway, "", "id: 3\n"+result)
			w.equal("stream", w.expect(call(w.NewSession()), genuine).body, "data:\n\n"+progress+result)
			w.equal("requests", w.resumptions(), "POST ;GET 1;GET 2;GET 2;GET 2;")
			last := w.Upstream.Effects()[4].Header
			w.equal("headers", last.Get("Authorization")+" "+last.Get("Mcp-Session-Id"), "the-token s1")
			w.equal("state", w.Actions()[0].State, api.ActionDone)
		},
		"a call that is sent again is followed too": func(w world) {
			rule := mcpRule
			rule.UpstreamIdempotency = &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"}
			w.Allow(rule)
			w.streamInParts(http.StatusBadGateway, primed, result)
			g := w.NewSession()
			w.expect(call(g), "200 in_doubt")
			w.equal("answer", w.expect(call(g), replayed).body, "event: message\n"+result)
		},
		"a stream with no ID is in doubt": func(w world) {
			w.Allow(mcpRule)
			w.streamInParts(progress)
			w.equal("refused", strings.Contains(call(w.NewSession()).body, "in_doubt: "), true)
			w.equal("requests", w.resumptions(), "POST ;")
		},
		"a stream that cannot be resumed is in doubt, whatever the status": func(w world) {
			w.Allow(mcpRule)
			w.streamInParts(primed, http.StatusUnauthorized)
			w.equal("refused", strings.Contains(call(w.NewSession()).body, "in_doubt: "), true)
			w.equal("requests", w.resumptions(), "POST ;GET 1;")
			w.equal("state", w.Actions()[0].State, api.ActionInDoubt)
		},
	})
}
