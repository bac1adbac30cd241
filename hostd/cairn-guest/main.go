// Command cairn-guest is PID 1 in every guest, and the tool that a guest's
// programs call as "cairn-guest once".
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
	case os.Getpid() == 1 && os.Args[0] == "/init":
		fmt.Fprintln(os.Stderr, "cairn-guest:", agent.Run())
		agent.Halt()
	default:
		fmt.Fprintln(os.Stderr, "usage, inside a Cairn guest: cairn-guest once KEY -- COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
}
