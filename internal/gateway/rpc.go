package gateway

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// rpc is what matters of a JSON-RPC request. It is zero for any other.
type rpc struct {
	// id is the call's, and cancels the one that a cancellation names. Both are JSON.
	id, cancels string
	method      string
	operation   string
	mcp         bool
}

func parseRPC(body *jsontree.Node, mcp bool) rpc {
	if body.Get("jsonrpc").Text() != "2.0" {
		return rpc{}
	}
	r := rpc{method: clip(body.Get("method").Text(), 128), mcp: mcp}
	if r.operation = r.method; r.method == "tools/call" {
		r.operation += " " + clip(body.Get("params", "name").Text(), 128)
	}
	if id := body.RPCID(); id != nil {
		r.id = string(id.Raw)
	}
	if id := body.Get("params", "requestId"); id != nil && r.method == "notifications/cancelled" {
		r.cancels = string(id.Raw)
	}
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
	if !r.mcp || r.id == "" {
		return string(data) == "[DONE]"
	}
	// A result can be too large for jsontree.
	var message struct {
		ID, Result, Error json.RawMessage
	}
	return json.Unmarshal(data, &message) == nil && message.ID != nil && (message.Result != nil || message.Error != nil)
}

// readdress gives a recorded answer this caller's id.
func (r rpc) readdress(resp *api.Response) []byte {
	swap := func(message []byte) []byte {
		id := resultID(message)
		if id == nil {
			return message
		}
		return slices.Concat(message[:id.Offset], []byte(r.id), message[id.Offset+len(id.Raw):])
	}
	if r.id == "" {
		return resp.Body
	}
	if mediaType(resp.Header) != "text/event-stream" {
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
	if r.method != "tools/call" {
		message["error"] = object{"code": -32000, "message": refusal.Message, "data": refusal}
		return toJSON(message)
	}
	text := string(refusal.Code) + ": " + refusal.Message
	message["result"] = object{"isError": true, "content": []object{{"type": "text", "text": text}}, "_meta": object{"cairn/refusal": refusal}}
	return toJSON(message)
}

// maxCalls bounds the calls that can be cancelled: every open one, and some
// whose cancellation may have crossed their answer.
const maxCalls = 4 * maxWrites

// call is a write that its guest can give up on.
type call struct {
	mu      sync.Mutex
	leave   func()
	receipt *ledger.Receipt
}

func (c *call) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leave(); c.receipt != nil {
		c.receipt.Lost()
	}
}

type callKey struct{ origin, session, id string }

func (x *exchange) callKey(id string) callKey {
	return callKey{x.origin() + clip(x.req.URL.Path, 256), clip(x.req.Header.Get("Mcp-Session-Id"), 256), strings.Clone(clip(id, 256))}
}

// calls holds a guest's latest MCP calls.
type calls struct {
	mu    sync.Mutex
	keys  []callKey
	calls []*call
}

func (c *calls) add(key callKey, added *call) {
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
			c.calls[i].cancel()
			return true
		}
	}
	return false
}
