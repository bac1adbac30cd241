// Command cairn-guest is PID 1 in every guest, and the tool that a guest's
// programs call as "cairn-guest once", "cairn-guest trust" and "cairn-guest modprobe".
package main

import (
	"fmt"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/app"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/agent"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/once"
)

func main() {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "once":
		os.Exit(once.Main(os.Args[2:]))
	case len(os.Args) == 2 && os.Args[1] == "trust":
		finish("trust", agent.TrustPackages())
	case len(os.Args) > 2 && os.Args[1] == "step":
		finish("step", agent.BuildStep(os.Args[2], os.Args[3:]))
	case len(os.Args) > 2 && os.Args[1] == "modprobe":
		finish("modprobe", agent.Modprobe(os.Args[2], os.Args[3:]))
	case len(os.Args) == 4 && os.Args[0] == agent.ModprobePath: // the kernel's "-q -- NAME"
		finish("modprobe", agent.Modprobe(os.Args[3], nil))
	case len(os.Args) >= 4 && os.Args[len(os.Args)-3] == baseline.Command: // for `cairn bench`, perhaps as PID 1
		finish(baseline.Command, app.Run(os.Args))
	case os.Getpid() == 1 && os.Args[0] == "/init":
		fmt.Fprintln(os.Stderr, "cairn-guest:", agent.Run())
		agent.Halt()
	default:
		fmt.Fprintln(os.Stderr, "usage, inside a Cairn guest:\n  cairn-guest once KEY -- COMMAND [ARGUMENT...]\n  cairn-guest trust\n  cairn-guest modprobe MODULE [PARAMETER=VALUE...]")
		os.Exit(2)
	}
}

func finish(command string, err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "cairn-guest %s: %v\n", command, err)
		os.Exit(1)
	}
}
