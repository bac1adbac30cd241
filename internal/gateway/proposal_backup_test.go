package gateway_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/backup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestAPromotionGoesOnAfterARestoreFromBackup(t *testing.T) {
	t.Parallel()
	w, large := world{gatewaytest.NewCluster(t).NewWorld(t), t}, strings.Repeat("x", 1<<16)
	w.Allow(pay)
	g := w.stage(w.NewStaged(), "sent", "rejected", large)
	must(w.approve(g.Proposals()[0]))
	w.reject(g.Proposals()[1], "")

	var file bytes.Buffer
	check(backup.Write(t.Context(), w.Catalog, &file))
	path := filepath.Join(t.TempDir(), "backup")
	check(os.WriteFile(path, file.Bytes(), 0o600))
	member := must(etcd.Start(t.Context(), filepath.Join(t.TempDir(), "etcd")))
	t.Cleanup(member.Close)
	w.Cluster = &gatewaytest.Cluster{Catalog: catalog.New(member.Client), Key: w.Key, Store: w.Store}
	must(backup.Restore(t.Context(), w.Catalog, w.Key, path))
	restored := w.StartHost(api.NewID("hst"))

	w.proposalStates(g, "sent rejected pending")
	w.stops("quarantine")(g.Promote(restored))
	w.arrived("sent")
	check(w.Operator().SetQuarantine(t.Context(), false, "me"))
	must(g.Promote(restored))
	w.arrived("sent " + large)
}
