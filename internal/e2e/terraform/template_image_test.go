package terraform

import (
	"archive/tar"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
)

func TestTemplateTracksALayoutAndBuildsUnderAPolicy(t *testing.T) {
	h := shared(t)
	const address = "cairn_template.t"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fetched") }))
	t.Cleanup(server.Close)
	busybox := testhost.Must(os.ReadFile(testhost.Must(image.FindBusyBox())(t)))(t)
	layout := func(user string) string {
		return imagetest.Layout(t, imagetest.Image(t, "amd64", v1.Config{User: user, WorkingDir: "/work"}, imagetest.Tar(t,
			imagetest.File("bin/busybox", 0o755, string(busybox)), imagetest.Special(tar.TypeSymlink, "bin/sh", "busybox"),
			imagetest.File("etc/passwd", 0o644, "app:x:500:500::/home/app:/bin/sh\n"))))
	}
	first, moved := layout("app"), filepath.Join(t.TempDir(), "moved")
	template := func(archive, policy string) string {
		return config(h, `
resource "cairn_policy" "p" {
  name   = "for-layout"
  egress = { index = { host = "index.test", connect_to = %q } }
}
resource "cairn_template" "t" {
  name            = "from-layout"
  image_archive   = %q
  memory_mib      = 128
  build_policy_id = %s
  setup           = ["busybox wget -q http://index.test/page"]
}`, server.Listener.Addr(), archive, policy)
	}
	inGuest := func() string {
		s := h.Session(t, api.SessionCreate{TemplateID: "from-layout"})
		return h.Sh(t, s, "echo $(busybox id -u) $(busybox stat -c %u page) $(busybox cat page) $(busybox wget -qO- http://index.test/page 2>/dev/null)")
	}
	accept(t,
		resource.TestStep{
			Config: template(first, "cairn_policy.p.id"),
			Check:  all(resource.TestCheckResourceAttrSet(address, "image_digest"), holds("the user, and the page's owner and text", "500 0 fetched", inGuest)),
		},
		imports(address, "from-layout"),
		resource.TestStep{
			PreConfig:        func() { must(t, os.CopyFS(moved, os.DirFS(first))) },
			Config:           template(moved, "null"),
			ConfigPlanChecks: plans(actions{address: update}),
		},
		resource.TestStep{
			Config: template(layout("root"), "null"), PlanOnly: true, ExpectNonEmptyPlan: true,
			ConfigPlanChecks: resource.ConfigPlanChecks{PostApplyPreRefresh: plans(actions{address: replace}).PreApply},
		},
	)
}
