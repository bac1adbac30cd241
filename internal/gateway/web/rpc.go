package web

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// rpc is what matters of a JSON-RPC request. It is zero for any other.
type rpc struct {
	// id is the call's, and cancels the one that a cancellation names. Both are JSON.
	id, cancels string
	method      string
	operation   string
	mcp         bool

	// The rest is for MCP. typed is true if every result must have a resultType,
	// as from 2026-07-28, which is also when requests began to carry their version.
	typed bool
	// laterRound is true if the call answers a question that its last round got.
	laterRound bool
	// wantsTask is true if the caller expects a task in place of the tool's result.
	wantsTask bool
}

// roundFields is what a later round adds to a call.
var roundFields = []api.Selector{{Part: api.PartBody, Name: "params.inputResponses"}, {Part: api.PartBody, Name: "params.requestState"}}

// isCall reports whether it is an MCP request that expects an answer.
func (r rpc) isCall() bool { return r.mcp && r.id != "" }

func (r rpc) callsTool() bool { return r.isCall() && r.method == "tools/call" }

func parseRPC(body *jsontree.Node, mcp bool) rpc {
	if body.Get("jsonrpc").Text() != "2.0" {
		return rpc{}
	}
	r := rpc{method: gate.Clip(body.Get("method").Text(), 128), mcp: mcp}
	r.operation = r.method
	if r.method == "tools/call" {
		r.operation += " " + gate.Clip(body.Get("params", "name").Text(), 128)
	}
	if id := body.RPCID(); id != nil {
		r.id = string(id.Raw)
	}
	if id := body.Get("params", "requestId"); id != nil && r.method == "notifications/cancelled" {
		r.cancels = string(id.Raw)
	}
	params := body.Get("params")
	r.typed = params.Get("_meta", "io.modelcontextprotocol/protocolVersion") != nil
	r.laterRound = slices.ContainsFunc(roundFields, func(s api.Selector) bool { return body.Get(s.Steps()...) != nil })
	r.wantsTask = params.Get("task").Is(jsontree.Object)
	return r
}

// resultID returns the id of a message that is a result or an error.
func resultID(message []byte) *jsontree.Node {
	if n := jsontree.Parse(message); n.Get("method") == nil {
		return n.RPCID()
	}
	return nil
}

// isFinal reports whether an event's data is the last that the caller will read.
func (r rpc) isFinal(data []byte) bool {
	if !r.isCall() {
		return string(data) == "[DONE]"
	}
	// A result can be too large for jsontree.
	var message struct {
		ID, Result, Error json.RawMessage
	}
	return json.Unmarshal(data, &message) == nil && message.ID != nil && (message.Result != nil || message.Error != nil)
}

// result returns the body of a recorded answer, without the event that an MCP
// call's result may have come in.
func (r rpc) result(resp *api.Response) []byte {
	if r.isCall() && mediaType(resp.Header) == eventStream {
		return eventData(resp.Body)
	}
	return resp.Body
}

// asksForInput reports whether a recorded answer is a question, which the
// caller answers in another round of the same call.
func (r rpc) asksForInput(resp *api.Response) bool {
	return r.callsTool() && jsontree.Parse(r.result(resp)).Get("result", "resultType").Text() == "input_required"
}

// withResultType completes a result that an operator or a drill wrote, if the
// caller would reject it for having no type.
func (r rpc) withResultType(message []byte) []byte {
	if !r.typed {
		return message
	}
	result := jsontree.Parse(message).Get("result")
	if !result.Is(jsontree.Object) || result.Get("resultType") != nil {
		return message
	}
	member := `"resultType":"complete"`
	if len(result.Children) > 0 {
		member += ","
	}
	return slices.Concat(message[:result.Offset+1], []byte(member), message[result.Offset+1:])
}

// readdress gives a recorded answer this caller's id.
func (r rpc) readdress(resp *api.Response) []byte {
	swap := func(message []byte) []byte {
		id := resultID(message)
		if id == nil {
			return message
		}
		return r.withResultType(slices.Concat(message[:id.Offset], []byte(r.id), message[id.Offset+len(id.Raw):]))
	}
	if r.id == "" {
		return resp.Body
	}
	if mediaType(resp.Header) != eventStream {
		return swap(resp.Body)
	}
	var stream []byte
	for event := range bytes.SplitAfterSeq(bytes.ReplaceAll(resp.Body, []byte("\r\n"), []byte("\n")), []byte("\n\n")) {
		if data := eventData(event); resultID(data) != nil {
			event = newEvent(swap(data))
		}
		stream = append(stream, event...)
	}
	return stream
}

// refusal words a refusal as MCP does. A tool error reaches the model, where a
// protocol error would stop at its harness.
func (r rpc) refusal(refusal *api.Refusal) []byte {
	type object = map[string]any
	message := object{"jsonrpc": "2.0", "id": json.RawMessage(r.id)}
	if !r.callsTool() || r.wantsTask {
		message["error"] = object{"code": -32000, "message": refusal.Message, "data": refusal}
		return ToJSON(message)
	}
	text := string(refusal.Code) + ": " + refusal.Message
	message["result"] = object{
		"resultType": "complete", // earlier versions allow members that they do not know
		"isError":    true, "content": []object{{"type": "text", "text": text}}, "_meta": object{"cairn/refusal": refusal},
	}
	return ToJSON(message)
}

// maxCalls bounds the calls that can be cancelled: every open one, and some
// whose cancellation may have crossed their answer.
const maxCalls = 4 * gate.MaxWrites

type callKey struct{ origin, session, id string }

func (x *Exchange) callKey(id string) callKey {
	session := gate.Clip(x.req.Header.Get("Mcp-Session-Id"), 256)
	if x.session != nil {
		session = x.session.token
	}
	return callKey{x.origin() + gate.Clip(x.req.URL.Path, 256), session, strings.Clone(gate.Clip(id, 256))}
}

// calls holds a guest's latest MCP calls.
type calls struct {
	mu    sync.Mutex
	keys  []callKey
	calls []*delivery.Call
}

func (c *calls) add(key callKey, added *delivery.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	keep := max(0, len(c.keys)+1-maxCalls)
	c.keys, c.calls = append(c.keys[keep:], key), append(c.calls[keep:], added)
}

// cancel loses the answer of the latest call with a key, and reports whether
// there was one.
func (c *calls) cancel(key callKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, other := range slices.Backward(c.keys) {
		if other == key {
			c.calls[i].Cancel()
			return true
		}
	}
	return false
}
