package mcpserver

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A stream keeps more of its end, where a failure is usually explained.
const headBytes, tailBytes = 8 << 10, 16 << 10

// excerpt is a writer that keeps the beginning and the end of what it is given.
type excerpt struct {
	head, tail []byte
	omitted    int64
}

func (e *excerpt) Write(data []byte) (int, error) {
	n := min(len(data), headBytes-len(e.head))
	e.head, e.tail = append(e.head, data[:n]...), append(e.tail, data[n:]...)
	extra := max(0, len(e.tail)-tailBytes)
	e.tail, e.omitted = e.tail[extra:], e.omitted+int64(extra)
	return len(data), nil
}

func (e *excerpt) String() string {
	gap := ""
	if e.omitted > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out: send the output to a file to read it all]\n", e.omitted)
	}
	return strings.ToValidUTF8(string(e.head)+gap+string(e.tail), "\ufffd")
}

// shorten cuts text to about limit bytes, and says so.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s[%d bytes left out]", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

// wholeRunes drops a last character that has been cut short, unless it is all that there is.
func wholeRunes(data []byte) []byte {
	for i := len(data) - 1; i > 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return data[:i]
		}
	}
	return data
}
