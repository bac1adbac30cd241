// Command agent is an ordinary client, for tests to run in a guest. It knows
// nothing of the ledger, beyond printing what it was answered.
//
//	agent post [-H 'Name: value'] [-retry] [-http2] URL BODY...
//	agent mcp [-impatient] [-sse] URL RECIPIENT...
//	agent mail HOST:PORT TEXT
//
// Each attempt at a post or a call prints one line.
package main

import (
	"fmt"
	"os"
)

func main() {
	commands := map[string]func([]string) error{"post": post, "mcp": callTool, "mail": mail}
	if len(os.Args) < 3 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: agent post|mcp|mail [FLAG...] ADDRESS ARGUMENT...")
		os.Exit(2)
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}
