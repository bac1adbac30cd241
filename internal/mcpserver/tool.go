package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const maxErrorBytes = 4 << 10

// effect is what a tool may do, for a client that asks its user first.
type effect int

const (
	// changes is set for any tool that does more than read.
	changes effect = 1 << iota
	destroys
	// repeatable means that a second call changes nothing more.
	repeatable
	// reachesOut is for a tool that sets a guest's programs going, since they may call outside services.
	reachesOut

	reads effect = 0
)

// Target is the argument that names a session. A single-session token's tools lack it.
type Target struct {
	Session string `json:"session" jsonschema:"The session's name or ID"`
}

func (s *server) session(t Target) string { return cmp.Or(s.caller.SessionID, t.Session) }

// offer adds a tool. Its schema refuses any argument that In does not have.
func offer[In, Out any](s *server, name string, e effect, description string, call func(context.Context, In) (Out, error)) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // only a mistake in In can cause it
	}
	if s.single() {
		isSession := func(name string) bool { return name == "session" }
		delete(schema.Properties, "session")
		schema.Required, schema.PropertyOrder = slices.DeleteFunc(schema.Required, isSession), slices.DeleteFunc(schema.PropertyOrder, isSession)
	}
	tool := &mcp.Tool{Name: name, Description: description, InputSchema: schema, Annotations: &mcp.ToolAnnotations{
		ReadOnlyHint: e == reads, DestructiveHint: new(e&destroys != 0), IdempotentHint: e == reads || e&repeatable != 0, OpenWorldHint: new(e&reachesOut != 0),
	}}
	mcp.AddTool(s.mcp, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		// The SDK waits for calls as it closes, and does not cancel them.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		out, err := call(ctx, in)
		if err != nil {
			return nil, out, explain(err)
		}
		// The SDK's own text would escape every <, > and &, which a model then copies into source code.
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(out)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text.String()}}}, out, err
	})
}

// explain puts a refusal's code first.
func explain(err error) error {
	text := shorten(err.Error(), maxErrorBytes)
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return fmt.Errorf("%s: %s", problem.Code, text)
	}
	return errors.New(text)
}
