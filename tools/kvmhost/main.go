// Kvmhost runs a command as root on an emulated machine that has KVM, so that
// Firecracker can be tested where there is no hardware virtualization.
//
//	kvmhost [flags] -- COMMAND [ARGUMENT...]
//
// The command sees this machine's files at their usual paths, under a layer in
// memory that takes its writes and is then discarded. It keeps the working
// directory, PATH, and the CAIRN_*, TF_* and CHECKPOINT_* variables. It has no
// standard input, and no network but loopback. Kvmhost exits with the command's
// code, or with 125 for a failure of its own.
//
// The same program is the emulated machine's init.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
)

const exitOwnFailure = 125

func main() {
	if os.Getpid() == 1 && os.Args[0] == "/init" {
		runInit()
	}
	code, err := run()
	if err != nil {
		fmt.Fprintln(os.Stderr, "kvmhost:", err)
		code = exitOwnFailure
	}
	os.Exit(code)
}

func run() (int, error) {
	var m machine
	flag.IntVar(&m.cpus, "cpus", 1, "`number` of emulated CPUs")
	flag.IntVar(&m.memoryMiB, "memory", defaultMemoryMiB(), "memory in `MiB`, which also holds every file written; taken only as it is used")
	flag.BoolVar(&m.showConsole, "console", false, "copy the kernel's console to standard error")
	ifNeeded := flag.Bool("if-needed", false, "run the command directly if KVM works on this machine")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: kvmhost [flags] -- COMMAND [ARGUMENT...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		return exitOwnFailure, nil
	}
	if m.cpus < 1 || m.memoryMiB < minMemoryMiB {
		return 0, fmt.Errorf("the machine needs at least -cpus 1 and -memory %d", minMemoryMiB)
	}
	if os.Geteuid() != 0 {
		return 0, fmt.Errorf("sharing this machine's files needs root: run it with sudo")
	}
	if *ifNeeded {
		why := hostsetup.KVM()
		if why == nil {
			return 0, replaceWith(flag.Args())
		}
		fmt.Fprintf(os.Stderr, "kvmhost: starting an emulated KVM host, because %v\n", why)
	}
	j, err := newJob(flag.Args())
	if err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return m.run(ctx, j)
}

// replaceWith returns only if the command cannot be run.
func replaceWith(args []string) error {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, args, os.Environ())
}
