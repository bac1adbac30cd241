package vmm

import (
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// stackTrace is the part of a kernel's panic that would push out its cause.
var stackTrace = regexp.MustCompile(`(?sU)\[[ 0-9.]+\] Call Trace:.*</TASK>`)

// lastLines returns the end of the console, where the VMM also reports its own errors.
func (j *Jail) lastLines() string {
	const window = 32 << 10
	file, err := os.Open(j.console())
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-window, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, window))
	return LastLines(stackTrace.ReplaceAll(text, nil))
}

// LastLines returns the end of a guest's output, indented, safe to print, and
// short enough for a record or a log.
func LastLines(output []byte) string {
	const count, width = 25, 300
	printable := strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, string(output))
	lines := strings.FieldsFunc(printable, func(r rune) bool { return r == '\n' })
	if len(lines) == 0 {
		return ""
	}
	lines = lines[max(0, len(lines)-count):]
	for i, line := range lines {
		if len(line) > width {
			lines[i] = strings.ToValidUTF8(line[:width/2]+" … "+line[len(line)-width/2:], "")
		}
	}
	return "  " + strings.Join(lines, "\n  ")
}
