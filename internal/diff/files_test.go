package diff

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func answering(scan guest.Scan) Tree {
	return Tree{Name: "it", Scan: func(context.Context, guest.ScanCall) (guest.Scan, error) { return scan, nil }}
}

func endless() Tree {
	count := 0
	return Tree{Scan: func(context.Context, guest.ScanCall) (guest.Scan, error) {
		scan := guest.Scan{More: true, Entries: make([]guest.ScanEntry, guest.ScanPage)}
		for i := range scan.Entries {
			count++
			scan.Entries[i].Path = fmt.Appendf(nil, "/%09d", count)
		}
		return scan, nil
	}}
}

func TestEndlessTreesStopAtTheLimits(t *testing.T) {
	for want, other := range map[int]Tree{api.MaxDiffFiles: answering(guest.Scan{}), 0: endless()} {
		files, truncated, err := Files(t.Context(), endless(), other, "/", time.Time{})
		if err != nil || !truncated || len(files) != want {
			t.Errorf("got %d files, truncated %v, %v; want %d, truncated", len(files), truncated, err, want)
		}
	}
}

func TestAListThatMakesNoSenseIsRefused(t *testing.T) {
	for name, scan := range map[string]guest.Scan{
		"empty pages":      {More: true},
		"the same page":    {More: true, Entries: []guest.ScanEntry{{Path: []byte("/d/a")}}},
		"outside the root": {Entries: []guest.ScanEntry{{Path: []byte("/e")}}},
		"a long target":    {Entries: []guest.ScanEntry{{Path: []byte("/d"), Target: make([]byte, 5000)}}},
		"unasked sums":     {Sums: [][]byte{nil}},
	} {
		if _, _, err := Files(t.Context(), answering(scan), answering(guest.Scan{}), "/d", time.Time{}); !api.HasCode(err, api.CodeGuestFailed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEqualTimesSettleOnlyAFileFromTheSharedHistory(t *testing.T) {
	written := time.Unix(1000, 0)
	holding := func(sum string) Tree {
		return Tree{Scan: func(_ context.Context, call guest.ScanCall) (guest.Scan, error) {
			if len(call.Hash) > 0 {
				return guest.Scan{Sums: [][]byte{[]byte(sum)}}, nil
			}
			return guest.Scan{Entries: []guest.ScanEntry{{Path: []byte("/f"), Mode: syscall.S_IFREG, Size: 1, Inode: 9, ChangedAt: written.UnixNano()}}}, nil
		}}
	}
	for want, sharedUntil := range []time.Time{written.Add(time.Second), written} {
		files, _, err := Files(t.Context(), holding("a"), holding("b"), "/", sharedUntil)
		if err != nil || len(files) != want {
			t.Errorf("shared until %v: got %v, %v; want %d files", sharedUntil, files, err, want)
		}
	}
}
