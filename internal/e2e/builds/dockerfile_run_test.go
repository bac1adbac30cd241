package builds

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestARunFindsItsCacheAndAWorkingDirectoryThatWasRemoved(t *testing.T) {
	h := shared(t)
	built := testhost.Must(buildContext(t, h, api.TemplateSpec{Context: t.TempDir()}, `FROM builtin
WORKDIR /tmp/work
RUN rmdir /tmp/work
USER nobody
RUN --mount=type=cache,target=/cache/a pwd > /cache/a/where
USER root
RUN rmdir /tmp/work
`))(t)
	wantText(t, h.Sh(t, h.Session(t, api.SessionCreate{TemplateID: built.ID}), "echo $(pwd) $(cat /cache/a/where)"), "/tmp/work /tmp/work")
}

func TestTwoBuildsThatRunOneStepAtOnceEachKeepTheirOwnResult(t *testing.T) {
	h, both := shared(t), make(chan struct{})
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := requests.Add(1)
		if n == 2 {
			close(both)
		}
		select {
		case <-both:
			_, _ = w.Write([]byte{'0' + byte(n)})
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	policy := *h.Policy(t, map[string]api.EgressRule{"index": {Host: "index.test", ConnectTo: server.Listener.Addr().String()}})
	var ids []string
	for _, last := range []string{"ENV A=1", "ENV A=2"} {
		spec := api.TemplateSpec{Context: t.TempDir(), BuildPolicyID: policy, MemoryMiB: 128, DiskMiB: 64}
		write(t, spec.Context, "Dockerfile", "FROM builtin\nRUN wget -qO /got http://index.test/\n"+last)
		ids = append(ids, testhost.Must(h.Client.CreateTemplate(t.Context(), api.TemplateCreate{TemplateSpec: spec}, nil))(t).ID)
	}
	var got string
	for _, id := range ids {
		testhost.Must(h.Client.WaitTemplate(t.Context(), id))(t)
		got += h.Sh(t, h.Session(t, api.SessionCreate{TemplateID: id}), "cat /got")
	}
	if got != "12" && got != "21" {
		t.Errorf("the two templates hold %q", got)
	}
}
