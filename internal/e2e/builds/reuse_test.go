package builds

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// wantNewBuild waits until a build has got past the search for its twin, and stops it.
func wantNewBuild(t *testing.T, c *client.Client, spec api.TemplateSpec) {
	t.Helper()
	id := testhost.Must(c.Templates.Create(t.Context(), api.TemplateCreate{TemplateSpec: spec, RegistryAuth: login}))(t).ID
	var now *api.Template
	testhost.Eventually(t, "the build has begun", func() bool {
		now = testhost.Must(c.Templates.Get(t.Context(), id))(t)
		return now.State != api.TemplateBuilding || now.Progress.Stage != api.StageResolving
	})
	// A build that has ended already shows by its stages how far it got.
	if now.ReusedFrom != "" || now.State != api.TemplateBuilding && len(now.Stages) < 2 {
		t.Fatalf("want a new build, got %+v", now)
	}
	if err := c.Templates.Delete(t.Context(), id); !api.HasCode(err, api.CodeNotFound) {
		check(t, err)
	}
}

func TestOnlyASoundBuildWithTheSameInputsIsReused(t *testing.T) {
	t.Parallel()
	h, dir := testhost.StartWith(t, testhost.Small), t.TempDir()
	first, spec := h.Small(t), testhost.Small.Spec
	out, err := cairn(t, h, dir, "template", "create", "second", "--image", "builtin", "--memory", "128", "--disk", "64")
	check(t, err)
	wantText(t, out, "reuses the identical build of "+first.ID)

	other := spec
	other.Env = map[string]string{"A": "b"}
	wantNewBuild(t, h.Client, other)
	other = spec
	other.BuildPolicyID = *h.Policy(t, nil)
	wantNewBuild(t, h.Client, other)

	packs := testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store", "packs", "*.pack")))(t)
	for _, pack := range packs {
		check(t, os.Remove(pack))
	}
	wantNewBuild(t, h.Client, spec)
}
