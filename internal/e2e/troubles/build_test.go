package troubles

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestHungBuildDoesNotStopCollectionAndItsTwinGivesUp(t *testing.T) {
	h := testhost.Shared(t)
	spec := testhost.Small.Spec
	spec.Setup = []string{"sleep 9999"}
	hung := testhost.Must(h.Client.Templates.Create(t.Context(), api.TemplateCreate{TemplateSpec: spec}))(t)
	testhost.Eventually(t, "setup has begun", func() bool {
		return testhost.Must(h.Client.Templates.Get(t.Context(), hung.ID))(t).Progress.Stage == api.StageSetup
	})
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{Wait: "1m"}))(t)

	spec.BuildTimeout = "2s"
	if _, err := h.Build(t.Context(), "twin", spec); err == nil || !strings.Contains(err.Error(), `stage "resolving"`) || !strings.Contains(err.Error(), "build_timeout (2s)") {
		t.Errorf("a build that waits for the hung one: %v", err)
	}
	check(t, h.Client.Templates.Delete(t.Context(), hung.ID))
}

func TestBuildTimeoutIsNoReasonToBuildAgain(t *testing.T) {
	h := testhost.Shared(t)
	h.Small(t)
	spec := testhost.Small.Spec
	spec.BuildTimeout = "30m"
	twin := testhost.Must(h.Build(t.Context(), "", spec))(t)
	if twin.ReusedFrom == "" {
		t.Error("it was built again")
	}
	updated := testhost.Must(h.Client.Templates.Update(t.Context(), twin.ID, api.TemplateUpdate{BuildTimeout: new(api.Duration("2h"))}))(t)
	if updated.BuildTimeout != "2h" {
		t.Errorf("its build_timeout is %q", updated.BuildTimeout)
	}
}
