// The cairn command works with the sessions, checkpoints and ledgers of a hostd.
package main

import (
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/cli"
)

// version is set by the linker.
var version = "dev"

func main() { os.Exit(cli.Main(version, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
