package cli

import (
	"strings"
	"testing"
)

func TestProgressRedrawsOneLineOnATerminal(t *testing.T) {
	var out strings.Builder
	bar := &progressBar{out: &out, width: 70}
	bar.show("uploading \x1b[2J"+strings.Repeat("é", 100), 1<<20, 4<<20)
	bar.show("booting", 0, 0)
	bar.clear()
	frames := strings.Split(out.String(), "\r")
	if len(frames) != 5 || !strings.HasPrefix(frames[1], `[######                  ] 1.0 MiB of 4.0 MiB  uploading \x1b[2J`) ||
		strings.TrimSpace(frames[2]) != "booting" || strings.TrimSpace(frames[3]) != "" {
		t.Fatalf("got %q", frames)
	}
	for _, frame := range frames[1:4] {
		if len([]rune(frame)) != 69 {
			t.Errorf("%q does not fill the line", frame)
		}
	}
}

func TestProgressNamesEachStageOnceInALog(t *testing.T) {
	var out strings.Builder
	bar := &progressBar{out: &out}
	for done := range int64(3) {
		bar.show("unpacking", done, 2)
	}
	bar.show("booting", 0, 0)
	bar.clear()
	if out.String() != "unpacking\nbooting\n" {
		t.Errorf("got %q", &out)
	}
}
