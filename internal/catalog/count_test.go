package catalog_test

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestSessionsAreCountedAlikeWithAndWithoutTheIndex(t *testing.T) {
	c, _ := catalogtest.New(t)
	for _, project := range []string{"a", "b", "c"} {
		s := &catalog.Session{Meta: c.Sessions.NewMeta(project, api.Naming{Name: "s"}), State: api.SessionRunning}
		testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t)
	}
	testhost.Must(c.Sessions.Update(t.Context(), "b", "s", func(s *catalog.Session) error {
		s.State = api.SessionIdle
		return nil
	}))(t)
	for _, index := range []string{"unbuilt", "built"} {
		counts := testhost.Must(c.CountSessions(t.Context(), api.SessionRunning, api.SessionIdle, api.SessionCrashed))(t)
		if counts[api.SessionRunning] != 2 || counts[api.SessionIdle] != 1 || counts[api.SessionCrashed] != 0 {
			t.Errorf("with the index %s: %v", index, counts)
		}
		if err := c.BuildIndex(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}
