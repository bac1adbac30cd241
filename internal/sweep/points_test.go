package sweep

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAPointIsKeptOnlyWhileItsSessionTakesThem(t *testing.T) {
	c, _ := catalogtest.New(t)
	session := func(state api.SessionState, every api.Duration) string {
		s := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{})}
		s.State, s.CheckpointEvery = state, every
		return testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t).ID
	}
	for name, is := range map[string]struct {
		source      string
		point, kept bool
	}{
		"a point of a running session":      {session(api.SessionRunning, "1s"), true, true},
		"a point of a crashed session":      {session(api.SessionCrashed, "1s"), true, true},
		"a point that is no longer wanted":  {session(api.SessionRunning, ""), true, false},
		"a point of an expired session":     {session(api.SessionExpired, "1s"), true, false},
		"a point of a deleted session":      {api.NewID("ses"), true, false},
		"a checkpoint of a deleted session": {api.NewID("ses"), false, true},
	} {
		record := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{}), CapturedFrom: is.source, Automatic: is.point}
		id := testhost.Must(c.Checkpoints.Create(t.Context(), record, catalog.Request{}))(t).ID
		sweep(t, c)
		if _, err := c.Checkpoints.Get(t.Context(), "p", id); (err == nil) != is.kept {
			t.Errorf("%s: after a sweep, got %v", name, err)
		}
	}
}
