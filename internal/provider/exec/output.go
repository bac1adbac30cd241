package exec

import (
	"strings"
	"unicode"
)

// tail keeps at least the last limit bytes written to it.
type tail struct {
	limit int
	total int64
	data  []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	t.data = append(t.data, p...)
	if len(t.data) > 2*t.limit {
		t.data = append(t.data[:0], t.data[len(t.data)-t.limit:]...)
	}
	return len(p), nil
}

func (t *tail) last(n int) []byte { return t.data[max(0, len(t.data)-n):] }

// asText returns output in a form that Terraform can hold.
func asText(output []byte) string {
	return strings.ToValidUTF8(string(output), string(unicode.ReplacementChar))
}

// quote returns the end of both streams for an error, with nothing in it that
// a terminal would act on.
func quote(stdout, stderr *tail) string {
	var b strings.Builder
	add := func(title string, t *tail) {
		if text := strings.TrimRight(asText(t.last(maxQuoted)), "\r\n"); text != "" {
			// Terraform rewraps lines that are not indented.
			b.WriteString("\n\n" + title + " ends:\n  " + strings.ReplaceAll(text, "\n", "\n  "))
		}
	}
	add("Standard output", stdout)
	add("Standard error", stderr)
	return printable(b.String())
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
