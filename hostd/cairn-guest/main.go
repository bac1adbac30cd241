// Command cairn-guest is PID 1 in every guest, and the tool that a guest's
// programs call as "cairn-guest once" and "cairn-guest trust".
package main

import (
	"fmt"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/agent"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/once"
)

func main() {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "once":
		os.Exit(once.Main(os.Args[2:]))
	case len(os.Args) == 2 && os.Args[1] == "trust":
		if err := agent.TrustPackages(); err != nil {
			fmt.Fprintln(os.Stderr, "cairn-guest trust:", err)
			os.Exit(1)
		}
	case os.Getpid() == 1 && os.Args[0] == "/init":
		fmt.Fprintln(os.Stderr, "cairn-guest:", agent.Run())
		agent.Halt()
	default:
		fmt.Fprintln(os.Stderr, "usage, inside a Cairn guest:\n  cairn-guest once KEY -- COMMAND [ARGUMENT...]\n  cairn-guest trust")
		os.Exit(2)
	}
}
