package main

import (
	"context"
	"path/filepath"
	"strings"
)

// leaveUp says how to look at the sessions, and how to be rid of them.
func leaveUp(ctx context.Context, o options, dir string, h *hostd, r *report) error {
	link, err := h.ConsoleLink(ctx)
	if err != nil {
		return err
	}
	r.step("The sessions are still up")
	r.note("Open the console:  %s", link.URL)
	r.note("Get another link:  sudo %s console --endpoint %s", quoted(filepath.Join(o.bin, "cairn")), quoted(h.Endpoint()))
	r.note("Clean up:          sudo %s shutdown --data-dir %s && sudo rm -r %s", quoted(h.serve.Path), quoted(h.dataDir), quoted(dir))
	return nil
}

func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
