package builds

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
)

func buildContext(t *testing.T, h *testhost.Host, spec api.TemplateSpec, dockerfile string) (*api.Template, error) {
	t.Helper()
	write(t, spec.Context, "Dockerfile", dockerfile)
	spec.MemoryMiB, spec.DiskMiB = 128, 64
	created, err := h.Client.CreateTemplate(t.Context(), api.TemplateCreate{TemplateSpec: spec}, nil)
	if err != nil {
		return nil, err
	}
	return h.Client.WaitTemplate(t.Context(), created.ID)
}

const twoStages = `FROM builtin AS maker
RUN <<EOT
#!/bin/sh
mkdir /out && wget -qO /out/made http://index.test/ && ln /out/made /out/twin && chown 7:8 /out/made
EOT
FROM builtin AS unused
RUN false
FROM builtin
ARG WHO=nobody
WORKDIR /app
COPY . .
COPY --from=maker /out made/
ADD --chown=9 --chmod=640 packed.tgz unpacked
RUN setsid sleep 1000 & wget -qO fetched http://index.test/
USER $WHO
`

func TestEditingADockerfilesLastLineRunsOnlyThatStep(t *testing.T) {
	h, dir := shared(t), t.TempDir()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "answer ", requests.Add(1)) }))
	t.Cleanup(server.Close)
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	testhost.Must(compressed.Write(imagetest.Tar(t, imagetest.File("in/side", 0o755, "x"), imagetest.Special(tar.TypeSymlink, "link", "in/side"))))(t)
	check(t, compressed.Close())
	write(t, dir, "packed.tgz", packed.String())
	write(t, dir, "secret", "")
	write(t, dir, ".dockerignore", "secret\r\n")
	spec := api.TemplateSpec{
		Context: dir, Setup: []string{"cp /tmp/last after"},
		BuildPolicyID: *h.Policy(t, map[string]api.EgressRule{"index": {Host: "index.test", ConnectTo: server.Listener.Addr().String()}}),
	}

	// The failure also shows that the steps before one are kept.
	_, err := buildContext(t, h, spec, twoStages+"RUN pidof sleep || echo $WHO is alone; exit 3\n")
	wantText(t, err, "Dockerfile line 16", "exited with code 3", "nobody is alone")

	edited := twoStages + "RUN id -un > /tmp/last\n"
	built := testhost.Must(buildContext(t, h, spec, edited))(t)
	if built.CachedSteps != 6 || requests.Load() != 2 {
		t.Errorf("%d steps were cached, and the server had %d requests", built.CachedSteps, requests.Load())
	}
	got := h.Sh(t, h.Session(t, api.SessionCreate{TemplateID: built.ID}),
		"echo $(ls -A) / $(cat made/made) $(cat fetched after) [$WHO] $(stat -Lc '%u:%g %h %a' made/twin unpacked/link packed.tgz)")
	wantText(t, got, "after fetched made packed.tgz unpacked / answer 1 answer 2nobody [] 7:8 2 644 9:9 1 640 0:0 1 755")

	respelt := "\ufeff" + strings.NewReplacer("\n", "\r\n", "RUN", "run", "FROM", "from", "COPY", "copy").Replace(edited)
	if same := testhost.Must(buildContext(t, h, spec, respelt))(t); same.ReusedFrom != built.ID {
		t.Errorf("as Windows saves it, and in lower case, it built anew: %+v", same)
	}
}

func TestScratchTakesFilesFromAPrivateImageAndStartsItsEntrypoint(t *testing.T) {
	h, registry, dir := shared(t), imagetest.StartRegistry(t), t.TempDir()
	write(t, dir, "Dockerfile", fmt.Sprintf(`FROM scratch
COPY --from=%s /app/busy* /bin/
ARG WORD
COPY <<EOT /srv/page
"$WORD"
EOT
ENTRYPOINT ["busybox", "httpd", "-f"]
CMD ["-p", "8080", "-h", "/srv"]
`, registry.Push(t, "team/tools:1", bareImage(t))))
	out, err := cairn(t, h, dockerLogin(t, registry), "template", "create", "from-scratch", "--dockerfile", filepath.Join(dir, "Dockerfile"),
		"--build-arg", "WORD=served", "--start-from-image", "--ready-port", "8080", "--memory", "128", "--disk", "64")
	if err != nil {
		t.Fatal(err, out)
	}
	s := h.Session(t, api.SessionCreate{TemplateID: "from-scratch"})
	wantText(t, run(t, h, s, api.CommandCreate{Command: []string{"busybox", "wget", "-qO-", "http://127.0.0.1:8080/page"}}), `"served"`)
}

func TestADamagedStepIsRunAgain(t *testing.T) {
	t.Parallel()
	h, spec := testhost.Start(t), api.TemplateSpec{Context: t.TempDir()}
	const dockerfile = "FROM builtin\nWORKDIR /made\n"
	_, err := buildContext(t, h, spec, dockerfile+"RUN false\n")
	wantText(t, err, "line 3")
	for _, pack := range testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store", "packs", "*.pack")))(t) {
		check(t, os.Remove(pack))
	}
	if built := testhost.Must(buildContext(t, h, spec, dockerfile))(t); built.CachedSteps != 0 {
		t.Errorf("%d steps were taken from a store that had lost them", built.CachedSteps)
	}
}

func TestAFaultyDockerfileStartsNoVM(t *testing.T) {
	h, dir := shared(t), t.TempDir()
	check(t, os.Symlink(write(t, t.TempDir(), "outside", "private"), filepath.Join(dir, "link")))
	failed, err := buildContext(t, h, api.TemplateSpec{Context: dir}, "FROM builtin\nRUN true\nCOPY link /\n")
	wantText(t, err, "Dockerfile line 3", `"/link"`, "does not exist in the context")
	if failed == nil || len(failed.Stages) != 1 {
		t.Errorf("it should have failed while resolving: %+v", failed)
	}

	// This goes past the client's own check.
	upload := testhost.Must(h.Client.UploadFile(t.Context(), write(t, dir, "Dockerfile", "FROM builtin\nONBUILD RUN true\n")))(t)
	_, err = h.Client.Templates.Create(t.Context(), api.TemplateCreate{TemplateSpec: api.TemplateSpec{DockerfileSHA256: upload.SHA256}})
	wantText(t, err, "Dockerfile line 2", "ONBUILD is not supported")
}
