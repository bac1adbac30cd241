package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestArchivedActionsAreReplayedAndShownAfterARestore(t *testing.T) {
	ctx, dir, check := t.Context(), t.TempDir(), gatewaytest.Check
	w := gatewaytest.NewCluster(t).NewWorld(t)
	payer, stranger := w.NewSession().Session, w.NewSession().Session
	paid := gatewaytest.Must(gatewaytest.Pay(ctx, w.Host.Ledger.Attach(payer), []byte("receipt")))
	w.Allow(api.EgressRule{Host: "example.com"})
	// A request is in the archive, or in etcd.
	requests := map[string]string{}
	post := func(body string) {
		resp, err := w.NewSession().Client.Post("http://example.com/", "text/plain", strings.NewReader(body))
		check(err)
		check(resp.Body.Close())
		requests[resp.Header.Get(api.HeaderAction)] = body
	}
	post("archived")
	check(gatewaytest.EagerArchiver(w.Operator()).ArchiveAll(ctx))
	post("recent")

	var file bytes.Buffer
	check(Write(ctx, w.Catalog, &file))
	path := filepath.Join(dir, "backup")
	check(os.WriteFile(path, file.Bytes(), 0o600))
	check(os.CopyFS(filepath.Join(dir, "store"), os.DirFS(w.StoreDir)))

	member := gatewaytest.Must(etcd.Start(ctx, filepath.Join(dir, "etcd")))
	t.Cleanup(member.Close)
	c := catalog.New(member.Client)
	gatewaytest.Must(Restore(ctx, c, w.Key, path))
	restored := ledger.New(ledger.Config{Catalog: c, Key: w.Key, Store: gatewaytest.Must(store.Open(filepath.Join(dir, "store")))})
	check(restored.SetQuarantine(ctx, false, "me"))

	segments := 0
	for _, err := range c.Roots(ctx, ledger.Segments, 0) {
		check(err)
		segments++
	}
	if segments != 2 {
		t.Fatalf("%d segments were restored, want 2", segments)
	}
	for id, body := range requests {
		if got := gatewaytest.Must(restored.Content(ctx, w.Project, id)).Request; got == nil || string(got.Body) != body {
			t.Errorf("the request of %s is %+v, want %q", id, got, body)
		}
	}
	for _, s := range []*catalog.Session{payer, stranger} {
		answer, err := gatewaytest.Pay(ctx, restored.Attach(s), nil)
		if err != nil || answer.Action.ID != paid.Action.ID || string(answer.Response.Body) != "receipt" {
			t.Errorf("got %+v and %v, want a replay", answer, err)
		}
	}
}
