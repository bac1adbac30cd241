package gateway_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const serviceURL = "https://" + payHost

// askAWS has the headers of a call by boto3, with all that it makes anew each time.
func askAWS(g *guest, service, body string, headers ...string) reply {
	return postTo(g, serviceURL+"/", body, append(headers,
		"User-Agent", "Boto3/1.45.10 m/"+rand.Text(), "X-Amz-Date", rand.Text(), "Amz-Sdk-Invocation-Id", rand.Text(), "Amz-Sdk-Request", "attempt=1",
		"Authorization", "AWS4-HMAC-SHA256 Credential=K/20260101/eu-west-1/"+service+"/aws4_request, SignedHeaders=host, Signature="+rand.Text(),
	)...)
}

func askSQS(g *guest, operation, text string) reply {
	return askAWS(g, "sqs", fmt.Sprintf(`{"QueueUrl": "%s/123456789012/jobs", "MessageBody": %q}`, serviceURL, text),
		"Content-Type", "application/x-amz-json-1.0", "X-Amz-Target", "AmazonSQS."+operation, "X-Amzn-Query-Mode", "true")
}

// sendBySES sends a message as Python's email package writes it.
func sendBySES(g *guest, text string) reply {
	message := fmt.Sprintf("Content-Type: multipart/mixed; boundary=\"====%[1]s==\"\nMIME-Version: 1.0\nTo: ann@example.com\nDate: %[1]s\nMessage-ID: <%[1]s@guest>\n\n"+
		"--====%[1]s==\nContent-Type: text/plain; charset=\"us-ascii\"\n\n%[2]s\n--====%[1]s==--\n", rand.Text(), text)
	return askAWS(g, "ses", "Action=SendRawEmail&Version=2010-12-01&RawMessage.Data="+url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(message))),
		"Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
}

// answerOnce makes upstream give the next request an answer, and not act.
func (w world) answerOnce(status int, body string) {
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		w.Upstream.Handle(w.Upstream.Act)
		must(io.Copy(io.Discard, r.Body))
		out.WriteHeader(status)
		must(io.WriteString(out, body))
	})
}

func (w world) sessionUnder(preset string, routes ...api.Route) *guest {
	w.Allow(api.EgressRule{Host: payHost, Presets: []string{preset}, Routes: routes})
	return w.NewSession()
}

func TestPresets(t *testing.T) {
	const postMessage, hello = serviceURL + "/api/chat.postMessage", `{"channel":"C1","text":"hello"}`
	each(t, map[string]func(world){
		"an SQS message is sent once": func(w world) {
			g := w.sessionUnder("aws")
			before := g.Checkpoint()
			w.expect(askSQS(g, "SendMessage", "job 1"), genuine)
			g = g.Restore(before)
			w.expect(askSQS(g, "SendMessage", "job one"), held)
			w.expect(askSQS(g, "SendMessage", "job 1"), replayed)
			w.effects(1)
			w.expect(askSQS(g, "GetQueueAttributes", ""), genuine)
			w.equal("actions", len(w.Actions()), 1)
			w.equal("operation", w.Actions()[0].Operation, "SendMessage")
		},
		"an SES message is sent once, with its date and boundaries": func(w world) {
			g := w.sessionUnder("aws")
			before := g.Checkpoint()
			w.expect(sendBySES(g, "Your invoice"), genuine)
			g = g.Restore(before)
			w.expect(sendBySES(g, "Your bill"), held)
			w.expect(sendBySES(g, "Your invoice"), replayed)
			w.effects(1)
			form := must(url.ParseQuery(w.Upstream.Effects()[0].Body))
			w.equal("start of the message", string(must(base64.StdEncoding.DecodeString(form.Get("RawMessage.Data"))))[:29], "Content-Type: multipart/mixed")
		},
		"a throttled upload is sent again": func(w world) {
			g := w.sessionUnder("aws")
			w.answerOnce(503, "<Error><Code>SlowDown</Code></Error>")
			w.expect(postTo(g, serviceURL+"/key?uploads", ""), "503")
			w.equal("state", w.Actions()[0].State, api.ActionVoid)
			w.expect(postTo(g, serviceURL+"/key?uploads", ""), genuine)
		},
		"S3's 200 with an error is in doubt": func(w world) {
			g := w.sessionUnder("aws")
			w.answerOnce(200, "  <Error><Code>InternalError</Code></Error>")
			w.expect(postTo(g, serviceURL+"/key?uploadId=1", "<Parts/>"), inDoubt)
			w.expect(postTo(g, serviceURL+"/key?uploadId=1", "<Parts/>"), inDoubt)
			w.effects(0)
		},
		"Slack's ok false is void": func(w world) {
			g := w.sessionUnder("slack")
			before := g.Checkpoint()
			w.answerOnce(200, `{"ok":false,"error":"not_in_channel"}`)
			w.equal("answer", w.expect(postTo(g, postMessage, hello), genuine).body, `{"ok":false,"error":"not_in_channel"}`)
			w.equal("state", w.Actions()[0].State, api.ActionVoid)
			w.expect(postTo(g.Restore(before), postMessage, hello), genuine)
			w.effects(1)
		},
		"Slack's fatal error is in doubt": func(w world) {
			g := w.sessionUnder("slack")
			w.answerOnce(200, `{"ok":false,"error":"fatal_error"}`)
			w.expect(postTo(g, postMessage, hello), inDoubt)
			w.expect(postTo(g, postMessage, hello), inDoubt)
			w.effects(0)
		},
		"a Slack message in a GET is replayed": func(w world) {
			g := w.sessionUnder("slack")
			before := g.Checkpoint()
			w.expect(get(g, postMessage+"?channel=C1&text=hello"), genuine)
			w.expect(get(g.Restore(before), postMessage+"?channel=C1&text=hello"), replayed)
		},
		"no_effect_body frees a key": func(w world) {
			rule := keyedPay
			rule.NoEffectBody = api.FieldValues{"result.paid": "false"}
			w.Allow(rule)
			g := w.NewSession()
			w.answerOnce(200, `{"result":{"paid":false}}`)
			w.expect(post(g, order), genuine)
			w.expect(post(g, reworded), genuine)
			w.expect(post(g, reworded), replayed)
			w.effects(1)
		},
		"no_effect_body looks into an MCP stream": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}, NoEffectBody: api.FieldValues{"result.isError": "true"}})
			const event = "data: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{\"isError\":true}}\n\n"
			w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Content-Type", "text/event-stream")
				must(io.WriteString(out, event))
			})
			got := postTo(w.NewSession(), mcpURL, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"send"}}`)
			w.equal("answer", w.expect(got, genuine).body, event)
			w.equal("state", w.Actions()[0].State, api.ActionVoid)
		},
		"an unrecorded rule still denies an operation": func(w world) {
			w.Allow(api.EgressRule{
				Host: payHost, Mode: api.ModeUnrecorded, Presets: []string{"aws"},
				Routes: []api.Route{{Path: "/", Operation: "DeleteQueue", TreatAs: api.TreatAsDeny}},
			})
			g := w.NewSession()
			w.expect(askAWS(g, "sqs", "Action=DeleteQueue", "Content-Type", "application/x-www-form-urlencoded"), denied)
			w.effects(0)
			w.expect(sendBySES(g, "Your invoice"), genuine)
		},
		"an MCP client's listed tool takes its key": func(w world) {
			w.equal("mail sent", w.mailTwiceWithListed("send"), int64(1))
			w.equal("key", w.Actions()[0].Key, "body.params.arguments.to=ann")
		},
		"an MCP client's unlisted tool is denied": func(w world) {
			w.equal("mail sent", w.mailTwiceWithListed("other"), int64(0))
		},
	})
}

func (w world) mailTwiceWithListed(tool string) (sent int64) {
	m := newMailServer(w, mcp.StreamableHTTPOptions{})
	g := w.sessionUnder("mcp", api.Route{Path: "/mcp", Operation: tool, Key: []string{"body.params.arguments.to"}})
	transport := &mcp.StreamableClientTransport{Endpoint: mcpURL, HTTPClient: g.Client}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(w.t.Context(), transport, nil))
	defer session.Close()
	for range 2 {
		result := must(session.CallTool(w.t.Context(), &mcp.CallToolParams{Name: "send", Arguments: mail{To: "ann"}}))
		w.equal("refused", result.IsError, tool != "send")
	}
	return m.sent.Load()
}
