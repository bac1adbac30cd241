package main

import (
	"context"
	"flag"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// callTool opens one MCP session, and calls send_email for each recipient. It
// prints the tool's text, or "error CODE".
func callTool(args []string) error {
	flags := flag.NewFlagSet("mcp", flag.ExitOnError)
	impatient := flags.Bool("impatient", false, "give up on the first call at SIGUSR1, as at a time-out")
	sse := flags.Bool("sse", false, "use the HTTP+SSE transport")
	if err := flags.Parse(args); err != nil {
		return err
	}
	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: flags.Arg(0)}
	if *sse {
		transport = &mcp.SSEClientTransport{Endpoint: flags.Arg(0)}
	}
	session, err := client.Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	if _, err := session.ListTools(ctx, nil); err != nil {
		return err
	}
	for i, to := range flags.Args()[1:] {
		call, stop := context.WithCancel(ctx)
		if *impatient && i == 0 {
			stop()
			call, stop = signal.NotifyContext(ctx, syscall.SIGUSR1)
		}
		result, err := session.CallTool(call, &mcp.CallToolParams{Name: "send_email", Arguments: map[string]any{"to": to}})
		gaveUp := call.Err() != nil
		stop()
		switch {
		case gaveUp:
			fmt.Println("gave up")
		case err != nil:
			fmt.Println(reset)
		case result.IsError:
			code, _, _ := strings.Cut(text(result), ":")
			fmt.Println("error", code)
		default:
			fmt.Println(text(result))
		}
	}
	return nil
}

func text(result *mcp.CallToolResult) (all string) {
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			all += part.Text
		}
	}
	return all
}
