package vmm

import (
	"strings"
	"testing"
)

func TestLastLinesOfALongLineAreItsEnds(t *testing.T) {
	got := LastLines([]byte("first" + strings.Repeat("é", 16<<10) + "last"))
	if len(got) > 400 || !strings.HasPrefix(got, "  first") || !strings.HasSuffix(got, "last") {
		t.Errorf("%d bytes: %.500s", len(got), got)
	}
}
