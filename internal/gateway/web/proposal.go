package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// describeProposal adds to x.write what it takes to keep it as a proposal.
func (x *Exchange) describeProposal(t policy.Treatment, body *fingerprint.Body) {
	x.write.Proposing = x.grant.Proposing(x.rule, t, x.proposed)
	text, _ := body.Readable()
	x.write.Proposing.Flagged = ledger.ProvisionalIDs(nil, text)
	if t.Route != nil {
		x.write.provisional = t.Route.Provisional
	}
}

// proposed returns the write as it is kept: as upstream is to get it, less the rule's credential.
func (x *Exchange) proposed() (*ledger.Message, *api.Refusal) {
	header, c := x.write.header.Clone(), x.rule.Credential
	// The signer reads the region and the service from the guest's worthless signature.
	if c != nil && !c.Signs() {
		header.Del(cmp.Or(c.Header, "Authorization"))
	}
	switch {
	case x.spooled != nil:
		return nil, gate.CannotPropose("its body is over %d MiB: send less at a time", gate.MaxRequestBytes>>20)
	case x.session != nil:
		return nil, gate.CannotPropose("its MCP stream would be over by then: use the server's Streamable HTTP endpoint")
	case !c.Signs() && strings.HasPrefix(header.Get("Authorization"), "AWS4-"):
		return nil, gate.CannotPropose("its AWS signature would have expired by then: ask an operator to give rule %q an aws_sigv4 credential", x.rule.Name)
	case !utf8.ValidString(fmt.Sprint(x.req.URL.RequestURI(), header)):
		return nil, gate.CannotPropose("its URL or a header is not UTF-8, and so could not be shown as it is: encode that")
	}
	return &ledger.Message{
		Protocol: api.ProtocolHTTP, Host: x.host, Port: int(x.port), TLS: x.conn.Secure,
		Method: x.req.Method, Authority: cmp.Or(x.req.Host, x.host), Target: x.outgoing().URL.RequestURI(), Header: header, Body: x.body,
	}, nil
}

// provisional returns the answer to a write that has been staged.
func (x *Exchange) provisional(id string) *api.Response {
	type object = map[string]any
	header := http.Header{"Content-Type": {"application/json"}, api.HeaderProposal: {id}}
	resp := &api.Response{Status: http.StatusAccepted, Header: header, Body: ToJSON(object{"message": gate.QueuedText(id)})}
	given := x.write.provisional
	if given != nil {
		resp.Status, resp.Body = cmp.Or(given.Status, http.StatusOK), []byte(strings.ReplaceAll(api.UnixText(given.Body), api.ProvisionalID, id))
	}
	switch push := x.write.push; {
	case push != nil && push.WantsReport():
		resp.Status, resp.Body = http.StatusOK, push.Accept()
		header.Set("Content-Type", gitpush.ReportType)
	case x.rpc.isCall():
		// The route's body is the call's result if it can be one, and otherwise the tool's text.
		var result object
		if given == nil {
			resp.Body = []byte(gate.QueuedText(id))
		}
		if json.Unmarshal(resp.Body, &result) != nil || result == nil {
			resp.Body = ToJSON(object{"content": []object{{"type": "text", "text": string(resp.Body)}}})
		}
		message := ToJSON(object{"jsonrpc": "2.0", "id": json.RawMessage(x.rpc.id), "result": json.RawMessage(resp.Body)})
		resp.Status, resp.Body = http.StatusOK, x.rpc.withResultType(message)
	case !json.Valid(resp.Body):
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	return resp
}

// Plan applies a grant to a proposal's write, as if its guest had just made it, for hostd to send.
func Plan(g *gate.Gate, grant *gate.Grant, m *ledger.Message) (_ ledger.Request, _ ledger.Connect, hangUp func(), _ error) {
	target, err := url.ParseRequestURI(m.Target)
	if err != nil {
		return ledger.Request{}, nil, nil, err
	}
	req := &http.Request{
		Method: m.Method, Host: m.Authority, URL: target, Header: http.Header{}, ContentLength: int64(len(m.Body)), ProtoMajor: 1, ProtoMinor: 1,
	}
	maps.Copy(req.Header, m.Header)
	x := &Exchange{
		gate: g, req: req.WithContext(g.Ctx), conn: &Conn{Name: m.Host, Port: uint16(m.Port), Secure: m.TLS},
		scheme: "http", host: m.Host, port: uint16(m.Port), buffers: buffers{body: m.Body},
	}
	if m.TLS {
		x.scheme = "https"
	}
	refusal := x.plan(grant)
	if refusal == nil && (x.kind != policy.Write || x.rule.Mode != api.ModeLedger) {
		refusal = gate.NoLongerRecorded(x.rule)
	}
	if refusal != nil {
		return ledger.Request{}, nil, nil, refusal
	}
	s := &sender{x: x, d: &Reply{x: x}}
	x.write.Ready = s.ready
	return x.write.Request, s.connect, func() { s.hangUp(); x.returnRoom() }, nil
}
