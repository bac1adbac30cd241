package exec

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func shown(writes ...string) (all []string) {
	l := &lines{show: func(line string) { all = append(all, line) }}
	for _, text := range writes {
		fmt.Fprint(l, text)
	}
	l.flush()
	return all
}

func TestOutputIsShownInWholeLinesThatATerminalWillNotActOn(t *testing.T) {
	got := shown("on", "e\r\n\ncaf\xc3", "\xa9\n\x1b[2Jlast")
	if want := []string{"one", "", "café", "\ufffd[2Jlast"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFloodOfOutputIsCutShort(t *testing.T) {
	long := strings.Repeat("x", maxLineBytes)
	got := shown(long, long, strings.Repeat("y\n", 3*maxShownLines))
	if len(got) != maxShownLines+1 || got[0] != long || !strings.Contains(got[maxShownLines], "not shown") {
		t.Errorf("got %d lines, the first of %d bytes and the last %q", len(got), len(got[0]), got[len(got)-1])
	}
}
