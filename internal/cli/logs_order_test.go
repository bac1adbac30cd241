package cli

import (
	"slices"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestEgressIsShownByExecutionAndThenByTime(t *testing.T) {
	at := func(execution string, second int64, verdict string) api.EgressEntry {
		return api.EgressEntry{ExecutionID: execution, Time: time.Unix(second, 0), Verdict: verdict}
	}
	// The first execution's slow write is logged after the second has begun. The third's host has a slow clock.
	slow, first, second := at("1", 10, "sent"), at("1", 11, "read"), at("2", 20, "read")
	lost, third := at("2", 19, api.VerdictLogLost), at("3", 5, "read")
	got, want := inOrder([]api.EgressEntry{first, second, slow, lost, third}), []api.EgressEntry{slow, first, second, lost, third}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
