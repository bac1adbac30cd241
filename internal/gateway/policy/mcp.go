package policy

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// mcpReads lists the protocol's requests that change nothing outside the session.
var mcpReads = []string{
	"initialize", "ping", "server/discover", "tools/list", "prompts/list", "prompts/get",
	"resources/list", "resources/read", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"subscriptions/listen", "completion/complete", "logging/setLevel", "tasks/get", "tasks/list", "tasks/result",
}

func mcpOperations(q request) (operations, bool) {
	switch {
	case q.method == http.MethodDelete && q.Header.Get("Mcp-Session-Id") != "":
		return operations{{effect: reads}: 1}, true // it ends the session
	case q.method != http.MethodPost:
		return nil, q.safe() || q.method == http.MethodDelete
	}
	asked := operations{}
	for _, message := range q.json().Each() {
		op, known := mcpOperation(q.Header, message)
		if !known || len(asked) >= maxOperations {
			return nil, false
		}
		asked[op]++
	}
	return asked, true
}

func mcpOperation(header http.Header, m *jsontree.Node) (_ operation, known bool) {
	if m.Get("jsonrpc").Text() != "2.0" {
		return operation{}, false
	}
	// An answer to a request of the server's belongs to a call in progress.
	if m.Only("jsonrpc", "id", "result", "error") {
		return operation{effect: reads}, true
	}
	method := m.Get("method").Text()
	switch {
	case !m.Only("jsonrpc", "id", "method", "params") || !m.Get("method").Is(jsontree.String) || !agrees(header, "Mcp-Method", method):
		return operation{}, false
	case slices.Contains(mcpReads, method) || strings.HasPrefix(method, "notifications/"):
		return operation{effect: reads}, true
	case method != "tools/call":
		return operation{effect: writes}, true
	}
	params := m.Get("params")
	tool := params.Get("name")
	// Go's decoder, for one, would take "Name" as well.
	rival := func(member *jsontree.Node) bool { return member != tool && strings.EqualFold(member.Name, "name") }
	known = tool.Is(jsontree.String) && !slices.ContainsFunc(params.Children, rival) && agrees(header, "Mcp-Name", tool.Text())
	return operation{name: tool.Text(), effect: writes}, known
}

// agrees reports whether a header that repeats a part of the message, if there is
// one, says the same. A proxy in front of the server may go by the header alone.
func agrees(header http.Header, name, want string) bool {
	return !slices.ContainsFunc(header.Values(name), func(got string) bool {
		return got != want && got != "=?base64?"+base64.StdEncoding.EncodeToString([]byte(want))+"?="
	})
}
