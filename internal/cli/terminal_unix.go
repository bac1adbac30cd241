//go:build unix

package cli

import (
	"io"
	"os"
	"os/signal"
	"syscall"
)

// resizeHints fires when the terminal's size may have changed.
func resizeHints() (hints <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGWINCH)
	return signals, func() { signal.Stop(signals) }
}

// interpretEscapes has nothing to do, as these terminals always do.
func interpretEscapes(io.Writer) (restore func()) { return func() {} }
