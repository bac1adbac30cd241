package cli

import (
	"context"
	"io"
	"iter"
	"math"
	"os"

	"golang.org/x/term"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// terminalOf returns a stream's descriptor, if it is a terminal.
func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// terminalSize is the user's, or the usual one if there is none.
func (a *app) terminalSize() api.TerminalSize {
	for _, stream := range []any{a.out, a.err, a.in} {
		if fd, ok := terminalOf(stream); ok {
			if columns, rows, err := term.GetSize(fd); err == nil && min(columns, rows) > 0 && max(columns, rows) <= math.MaxUint16 {
				return api.TerminalSize{Rows: uint16(rows), Columns: uint16(columns)}
			}
		}
	}
	return api.TerminalSize{Rows: 24, Columns: 80}
}

// terminalSizes yields the size now, and again at each change until ctx ends.
func (a *app) terminalSizes(ctx context.Context) iter.Seq[api.TerminalSize] {
	return func(yield func(api.TerminalSize) bool) {
		hints, stop := resizeHints()
		defer stop()
		for last := (api.TerminalSize{}); ; {
			if size := a.terminalSize(); size != last {
				last = size
				if !yield(size) {
					return
				}
			}
			select {
			case <-hints:
			case <-ctx.Done():
				return
			}
		}
	}
}

// makeRaw hands every key, and the meaning of every byte shown, to the guest.
func (a *app) makeRaw(keyboard int) (restore func(), err error) {
	before, err := term.MakeRaw(keyboard)
	if err != nil {
		return nil, err
	}
	restoreScreen := interpretEscapes(a.out)
	return func() {
		restoreScreen()
		_ = term.Restore(keyboard, before) // the terminal may have closed
	}, nil
}

// watchForEscape passes keys on, and calls leave when a line starts with "~.",
// as ssh does. "~~" there is one tilde. It reads ahead of its own reader, so
// that the escape works while hostd is not taking input.
func watchForEscape(keyboard io.Reader, leave func()) io.Reader {
	typed := make(chan []byte, 1024)
	go func() {
		defer close(typed)
		filter, buffer := escapeFilter{lineStart: true}, make([]byte, 32<<10)
		for {
			n, err := keyboard.Read(buffer)
			keys, escaped := filter.apply(buffer[:n])
			if escaped || err != nil {
				leave()
				return
			}
			typed <- keys
		}
	}()
	return &keyReader{typed: typed}
}

type escapeFilter struct{ lineStart, tilde bool }

func (f *escapeFilter) apply(typed []byte) (keys []byte, escaped bool) {
	for _, key := range typed {
		held := f.tilde
		f.tilde, f.lineStart = f.lineStart && key == '~', key == '\r' || key == '\n'
		switch {
		case held && key == '.':
			return keys, true
		case held && key != '~':
			keys = append(keys, '~', key)
		case !f.tilde:
			keys = append(keys, key)
		}
	}
	return keys, false
}

// keyReader joins all that was typed while the last keys were being sent.
type keyReader struct {
	typed   <-chan []byte
	pending []byte
}

func (r *keyReader) Read(p []byte) (int, error) {
	for len(r.pending) == 0 || (len(r.typed) > 0 && len(r.pending) < len(p)) {
		keys, open := <-r.typed
		if !open {
			return 0, io.EOF
		}
		r.pending = append(r.pending, keys...)
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
