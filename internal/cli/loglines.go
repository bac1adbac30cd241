package cli

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxLineBytes is how much is held while waiting for a line break.
const maxLineBytes = 64 << 10

// styling is the control sequences that are common enough to drop rather than show.
var styling = regexp.MustCompile("\x1b\\[[0-9;?]*[mK]")

// logLines prints a guest's output by whole lines, so that neither a character
// nor a control sequence is split between two reads.
type logLines struct {
	*app
	stdout, stderr []byte
}

func (l *logLines) add(output *api.Output) error {
	if output.Dropped > 0 {
		fmt.Fprintf(l.err, "cairn: %d bytes of earlier output were dropped\n", output.Dropped)
	}
	for _, chunk := range output.Chunks {
		held, stream := &l.stdout, api.Stdout
		if chunk.Stream == api.Stderr {
			held, stream = &l.stderr, api.Stderr
		}
		for part := range bytes.Lines(chunk.Data) {
			*held = append(*held, part...)
			if part[len(part)-1] == '\n' || len(*held) >= maxLineBytes {
				if err := l.print(stream, held); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// flush prints the lines that have no end yet.
func (l *logLines) flush() error {
	return errors.Join(l.print(api.Stdout, &l.stdout), l.print(api.Stderr, &l.stderr))
}

func (l *logLines) print(stream api.Stream, held *[]byte) error {
	if len(*held) == 0 {
		return nil
	}
	text := strings.TrimRight(string(*held), "\r\n")
	*held = (*held)[:0]
	if l.json {
		return l.encodeJSON(map[string]string{"stream": string(stream), "text": text}, "")
	}
	cells := strings.Split(styling.ReplaceAllString(text, ""), "\t")
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	_, err := fmt.Fprintln(l.out, strings.Join(cells, "\t"))
	return err
}
