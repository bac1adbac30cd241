package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	barCells       = 24
	redrawInterval = 100 * time.Millisecond
)

// progressBar shows long work on standard error: as one line that is redrawn on
// a terminal, and elsewhere as a line for each stage. It is safe for concurrent use.
type progressBar struct {
	out io.Writer
	// width is the terminal's, or 0 if out is not one.
	width int

	mu    sync.Mutex
	stage string
	drawn time.Time
}

func (a *app) progressBar() *progressBar {
	bar := &progressBar{out: a.err}
	if file, ok := a.err.(*os.File); ok {
		bar.width, _, _ = term.GetSize(int(file.Fd()))
	}
	if a.json && bar.width <= 0 {
		bar.out = io.Discard
	}
	return bar
}

// show reports done of total bytes of a stage. With no total it shows the stage alone.
func (b *progressBar) show(stage string, done, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if stage == b.stage && (b.width <= 0 || done < total && time.Since(b.drawn) < redrawInterval) {
		return
	}
	b.stage, b.drawn = stage, time.Now()
	line := printable(stage)
	if b.width <= 0 {
		fmt.Fprintln(b.out, line)
		return
	}
	if total > 0 {
		full := int(barCells * min(max(done, 0), total) / total)
		line = fmt.Sprintf("[%-*s] %s of %s  %s", barCells, strings.Repeat("#", full), mebibytes(done), mebibytes(total), line)
	}
	// A line that wrapped could not be drawn over.
	fmt.Fprintf(b.out, "\r%-*.*s", b.width-1, b.width-1, line)
}

// clear leaves a terminal's line empty, for the result.
func (b *progressBar) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.width > 0 && b.stage != "" {
		fmt.Fprintf(b.out, "\r%*s\r", b.width-1, "")
	}
}
