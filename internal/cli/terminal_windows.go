package cli

import (
	"io"
	"time"

	"golang.org/x/sys/windows"
)

// resizeHints fires regularly, since Windows has no signal for a new size.
func resizeHints() (hints <-chan time.Time, stop func()) {
	ticker := time.NewTicker(250 * time.Millisecond)
	return ticker.C, ticker.Stop
}

// interpretEscapes makes a console act on control sequences, where it would print them.
func interpretEscapes(screen io.Writer) (restore func()) {
	fd, ok := terminalOf(screen)
	console := windows.Handle(fd)
	var before uint32
	if !ok || windows.GetConsoleMode(console, &before) != nil {
		return func() {}
	}
	// A console too old for this still shows the text.
	_ = windows.SetConsoleMode(console, before|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING|windows.DISABLE_NEWLINE_AUTO_RETURN)
	return func() { _ = windows.SetConsoleMode(console, before) }
}
