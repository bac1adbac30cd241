// Demo runs examples/quickstart on a hostd of its own, with the real Terraform,
// and prints what it observed. It exits with 1 if any claim does not hold, and
// it cleans up after a failure or an interrupt too. With --keep, a run that
// succeeds leaves its sessions up instead, and prints a link to the console.
//
//	demo --bin DIR --example DIR [--vmm auto|qemu|firecracker] [--keep]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

type options struct {
	bin, example, vmm string
	keep              bool
}

func main() {
	var o options
	flag.StringVar(&o.bin, "bin", "bin", "the `directory` that holds hostd, cairn-guest and the provider")
	flag.StringVar(&o.example, "example", "examples/quickstart", "the example's `directory`")
	flag.StringVar(&o.vmm, "vmm", "auto", "the `driver`: auto, qemu or firecracker")
	flag.BoolVar(&o.keep, "keep", false, "leave the sessions up, and print a link to the console")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	// Neither a second Ctrl-C nor a closed output may cut the clean-up short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("hostd needs root: run `make demo`, which uses sudo")
	}
	if o.bin, err = filepath.Abs(o.bin); err != nil {
		return err
	}
	dir, err := scratchDir()
	if err != nil {
		return err
	}
	r := &report{out: out}
	r.step("Starting hostd in %s", dir)
	h, err := startHostd(o, dir)
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}

	err = quickstart(ctx, o, dir, h, r)
	if o.keep && err == nil && r.err() == nil {
		err = leaveUp(ctx, o, dir, h, r)
		if err == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	} else if err != nil {
		err = fmt.Errorf("%w\nhostd's log ends:\n%s", err, h.logTail())
	}

	r.step("hostd shutdown")
	ctx = context.WithoutCancel(ctx)
	err = errors.Join(err, h.shutDown(ctx))
	left, surveyErr := awaitNothing(ctx, func() (footprint, error) { return survey(dir, dir, h.jails()) })
	if surveyErr == nil && r.claim(left.empty(), "Nothing at all is left", "%s", left) {
		// Only now: removal would otherwise reach through a mount.
		surveyErr = os.RemoveAll(dir)
	}
	return errors.Join(err, surveyErr, r.err())
}

// scratchDir returns a new directory by the name that /proc will use for it.
func scratchDir() (string, error) {
	dir, err := os.MkdirTemp("", "cairn-demo-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}
