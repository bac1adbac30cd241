package loglimit_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/loglimit"
)

func TestAFloodOfWarningsIsCountedAndErrorsStillPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := loglimit.New(slog.New(slog.NewTextHandler(&out, nil)))
		for range 1000 {
			log.With("session", "greedy").Warn("refused")
		}
		log.Error("damage")
		if got := strings.Count(out.String(), "msg=refused"); got != 100 || !strings.Contains(out.String(), "msg=damage lines_dropped=900") {
			t.Fatalf("%d warnings passed, and the log ends: %s", got, out.String()[out.Len()-100:])
		}
	})
}
