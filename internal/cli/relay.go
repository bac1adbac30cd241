package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// forwarded is the signals that go to the command rather than end cairn.
var forwarded = map[os.Signal]string{
	os.Interrupt:    "SIGINT",
	syscall.SIGTERM: "SIGTERM",
	syscall.SIGHUP:  "SIGHUP",
	syscall.SIGQUIT: "SIGQUIT",
}

const (
	// interruptsToKill lets a user leave a command that ignores Ctrl-C.
	interruptsToKill = 3
	hangUpTimeout    = 5 * time.Second
)

var errLeft = errors.New("left the command")

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 8)
	// Catching SIGPIPE turns a closed output into an error, so that the command
	// is not left blocked in the guest.
	signal.Notify(signals, syscall.SIGPIPE)
	for s := range forwarded {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	return signals
}

// relay joins this process to a command in a guest.
type relay struct {
	*app
	session, id string
	signals     <-chan os.Signal
	// owned is true if the command ends with this process, and gets its signals.
	owned           bool
	input, terminal bool
}

// run returns an exitError once the command has ended.
func (r relay) run(ctx context.Context) error {
	code, err := r.attach(context.WithoutCancel(ctx))
	switch {
	case err == nil:
		return exitError{code: code}
	case errors.Is(err, client.ErrTimedOut):
		return exitError{code: exitTimedOut, err: err}
	case r.owned && r.terminal:
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hangUpTimeout)
		defer cancel()
		_ = r.client.Signal(ctx, r.session, r.id, "SIGHUP") // hostd may be why the user left
	case r.owned:
		r.client.Abandon(ctx, r.session, r.id)
	}
	switch {
	case errors.Is(err, syscall.EPIPE) && errors.As(err, new(*os.PathError)):
		return exitError{code: exitBrokenPipe}
	case errors.Is(err, errLeft) && r.owned:
		return exitError{code: exitHungUp, err: errors.New("hung up")}
	case errors.Is(err, errLeft):
		return exitError{code: exitInterrupted, err: fmt.Errorf("left command %s running", r.id)}
	}
	return err
}

func (r relay) attach(ctx context.Context) (int, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdio := client.Stdio{Out: r.out, Err: r.err, KeepOpen: !r.owned}
	if r.input {
		stdio.In = r.in
	}
	keyboard, raw := terminalOf(r.in)
	raw = raw && r.terminal && r.input
	if raw {
		restore, err := r.makeRaw(keyboard)
		if err != nil {
			return 0, fmt.Errorf("setting up the terminal: %w", err)
		}
		defer restore()
		stdio.In = watchForEscape(r.in, func() { stop(errLeft) })
		go r.followSize(ctx)
	}
	// In a raw terminal Ctrl-C is a key, so a signal is meant for cairn itself.
	go r.handleSignals(ctx, stop, r.owned && !raw)
	return r.client.Attach(ctx, r.session, r.id, stdio)
}

func (r relay) followSize(ctx context.Context) {
	for size := range r.terminalSizes(ctx) {
		_ = r.client.Resize(ctx, r.session, r.id, size) // reading the output meets the same failure
	}
}

func (r relay) handleSignals(ctx context.Context, stop context.CancelCauseFunc, forward bool) {
	for interrupts := 0; ; {
		var s os.Signal
		select {
		case <-ctx.Done():
			return
		case s = <-r.signals:
		}
		if s == os.Interrupt {
			interrupts++
		}
		switch name := forwarded[s]; {
		case name == "":
		case !forward:
			stop(errLeft)
		case interrupts == interruptsToKill:
			stop(errors.New("interrupted three times"))
		default:
			// In the background, so that Ctrl-C is counted while hostd is away.
			go func() {
				if err := r.client.Signal(ctx, r.session, r.id, name); err != nil {
					stop(fmt.Errorf("passing on %s: %w", name, err))
				}
			}()
		}
	}
}
