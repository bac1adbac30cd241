package terraform

import (
	"os"
	"testing"
)

func TestTemplateTracksADockerfileAndItsContext(t *testing.T) {
	w := newWorkspace(t, shared(t))
	const dockerfile = "FROM builtin AS app\nARG NAME\nCOPY $NAME /srv/\nCMD [\"sleep\", \"1000\"]\n"
	// The context is the module's own directory, with Terraform's state in it.
	w.configure(`
resource "cairn_template" "t" {
  name             = "from-dockerfile"
  context          = path.module
  target           = "app"
  build_args       = { NAME = "page" }
  start_from_image = true
  memory_mib       = 128
  disk_mib         = 64
}`)
	w.write("page", "one")
	w.write(".dockerignore", "*.log\n")
	w.write("Dockerfile", dockerfile+"RUN --mount=type=ssh true\n")
	w.run(1, []string{"plan"}, "line 5", "--mount")

	w.write("Dockerfile", dockerfile)
	w.run(0, apply())
	w.write("build.log", "ignored")
	w.write("page", "one")
	w.write("Dockerfile", "\ufeff"+dockerfile[:len(dockerfile)-1]+"\r\n")
	w.planIsEmpty()

	must(t, os.Remove(w.path("terraform.tfstate")))
	w.run(0, []string{"import", "cairn_template.t", "from-dockerfile"})
	w.planIsEmpty()

	w.write("page", "two")
	w.planShows("must be replaced", "context_sha256", "forces replacement")
}
