package exec

import (
	"bytes"
	"strings"
)

// These bound what a guest can put in Terraform's log.
const (
	maxShownLines = 1000
	maxLineBytes  = 4 << 10
)

// lines shows what is written to it a line at a time. It drops the end of a long line.
type lines struct {
	show    func(string)
	pending []byte
	count   int
}

func (l *lines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(part, []byte("\n"))
		l.pending = append(l.pending, text[:min(len(text), maxLineBytes-len(l.pending))]...)
		if ended {
			l.end()
		}
	}
	return len(p), nil
}

// flush shows a last line that has no line break.
func (l *lines) flush() {
	if len(l.pending) > 0 {
		l.end()
	}
}

func (l *lines) end() {
	l.count++
	if l.count <= maxShownLines {
		l.show(printable(strings.TrimSuffix(asText(l.pending), "\r")))
	} else if l.count == maxShownLines+1 {
		l.show("(the rest is not shown)")
	}
	l.pending = l.pending[:0]
}
