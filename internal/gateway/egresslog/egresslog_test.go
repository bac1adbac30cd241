package egresslog_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/egresslog"
)

func TestTheLogKeepsItsLatestEntriesInOrder(t *testing.T) {
	const count = 5000
	dir, session := t.TempDir(), api.NewID("ses")
	var logs *egresslog.Logs
	for i := range count {
		if i%700 == 0 {
			logs = &egresslog.Logs{Dir: dir} // a restart
		}
		log, err := logs.Open(session)
		if err != nil || log.Add(api.EgressEntry{Status: i, Path: strings.Repeat("x", 900)}) != nil {
			t.Fatal("could not add", err)
		}
	}
	var all []api.EgressEntry
	for cursor := "0-0"; cursor != ""; {
		page, err := logs.Page(session, cursor)
		if err != nil {
			t.Fatal(err)
		}
		all, cursor = append(all, page.Items...), page.NextCursor
	}
	if len(all) < 1000 || len(all) > 2200 {
		t.Fatalf("%d entries are kept, and one or two segments should be", len(all))
	}
	for i, entry := range all {
		if entry.Status != count-len(all)+i {
			t.Fatalf("entry %d of %d is number %d", i, len(all), entry.Status)
		}
	}
	for _, bad := range [][2]string{{"../" + session, ""}, {session, "junk"}} {
		if _, err := logs.Page(bad[0], bad[1]); !api.HasCode(err, api.CodeInvalid) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
}
