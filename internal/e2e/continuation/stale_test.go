package continuation

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/build"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failover"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager/pagertest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/qemu"
)

// twoHosts assembles the inside of hostd twice, on one etcd and one store. A
// single host stops a session's old VM itself, so it takes two to leave one running.
func twoHosts(t *testing.T) (first, second *session.Manager, builder *build.Builder) {
	objects, key := catalogtest.New(t)
	storeDir, tools := t.TempDir(), hostsetup.ToolsFromEnv()
	driver := testhost.Must(qemu.New(t.Context(), testhost.Must(tools.FindQEMU())(t)))(t)
	start := func() *session.Manager {
		id, dir := api.NewID("hst"), t.TempDir()
		pages := pagertest.StartIn(t, filepath.Join(dir, "pager"), storeDir)
		actions := ledger.New(ledger.Config{Catalog: objects, Key: key, Store: pages.Store, HostID: id})
		go actions.Run(t.Context())
		egress := testhost.Must(gateway.New(t.Context(), gateway.Config{
			Catalog: objects, Ledger: actions, Key: key, LogDir: filepath.Join(dir, "egress"),
			AllowPrivate: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
		}))(t)
		machines := &vmm.Host{Driver: driver, Pager: pages.Client, Store: pages.Store, Dir: filepath.Join(dir, "jails")}
		members := testhost.Must(cluster.New(objects, key, api.Host{ID: id}))(t)
		testhost.Must(members.Join(t.Context(), slog.Default()))(t)() // it is down, as one that is cut off would be
		work := tasks.New(slog.New(slog.DiscardHandler))
		vms := testhost.Must(execution.NewHost(execution.Config{
			Machines: machines, CACert: egress.CACert(), Tasks: work,
			Kernel: tools.GuestKernel(), Agent: func() (string, error) { return testhost.Bin("cairn-guest"), nil },
		}))(t)
		placer := &placement.Placer{HostID: id, Cluster: members, Here: vms}
		builder = &build.Builder{
			HostID: id, Catalog: objects, Store: pages.Store, Gateway: egress, Executions: vms, Placer: placer, Tasks: work, Staging: filepath.Join(dir, "staging"),
		}
		m := session.New(session.Config{
			HostID: id, Cluster: members, Catalog: objects, Ledger: actions, Gateway: egress, Executions: vms, Placer: placer, Tasks: work,
			Checkpoints: &checkpoint.Keeper{Catalog: objects, Store: pages.Store, Placer: placer, Tasks: work}, Consoles: filepath.Join(dir, "consoles"),
		})
		t.Cleanup(func() {
			work.Close()
			egress.Close()
			for _, id := range testhost.Must(machines.List(context.Background()))(t) {
				if err := testhost.Must(machines.Find(id))(t).Remove(context.Background()); err != nil {
					t.Error(err)
				}
			}
		})
		return m
	}
	first, second = start(), start()
	return first, second, builder
}

func TestOldVMThatStillRunsAfterARestoreIsRefused(t *testing.T) {
	t.Parallel()
	const project = "default"
	ctx, u := t.Context(), &upstream{t: t}
	service := httptest.NewServer(http.HandlerFunc(u.charge))
	defer service.Close()
	old, other, builder := twoHosts(t)
	objects := old.Catalog

	policy := testhost.Must(objects.Policies.Create(ctx, &catalog.Policy{
		Meta:   objects.Policies.NewMeta(project, api.Naming{}),
		Egress: map[string]catalog.EgressRule{"pay": {Host: payHost, ConnectTo: service.Listener.Addr().String()}},
	}, catalog.Request{}))(t)
	spec := api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 128, DiskMiB: 64}
	template := testhost.Must(builder.Create(ctx, project, api.TemplateCreate{TemplateSpec: spec}, catalog.Request{}))(t)
	testhost.Eventually(t, "the template is built", func() bool {
		return testhost.Must(objects.Templates.Get(ctx, project, template.ID))(t).State != api.TemplateBuilding
	})
	s := testhost.Must(old.Create(ctx, project, api.SessionCreate{TemplateID: template.ID, PolicyID: &policy.ID}, catalog.Request{}))(t)
	before := testhost.Must(old.Checkpoint(ctx, project, api.CheckpointCreate{SessionID: s.ID}, catalog.Request{}))(t)

	charge := func(body string) api.CommandCreate {
		return api.CommandCreate{Command: []string{"wget", "-qO-", "--post-data", body, "http://" + payHost + "/v1/charges"}}
	}
	post := func(on *session.Manager, body, want string) {
		t.Helper()
		var result guest.Result
		err := on.WithAgent(ctx, project, s.ID, func(ctx context.Context, agent *guest.Client) (err error) {
			result, err = agent.Run(ctx, charge(body))
			return err
		})
		if err != nil || !strings.Contains(string(result.Tail), want) {
			t.Fatalf("posting %q gave %q (%v), want %q", body, result.Tail, err, want)
		}
	}
	post(old, "first", "charge 1")
	// The old host would stop the VM on being asked for it again, so this keeps hold of it.
	holding, restored, second := make(chan struct{}), make(chan struct{}), make(chan string, 1)
	go func() {
		_ = old.WithAgent(ctx, project, s.ID, func(ctx context.Context, agent *guest.Client) error {
			close(holding)
			<-restored
			result, err := agent.Run(ctx, charge("second"))
			second <- fmt.Sprint(string(result.Tail), err)
			return nil
		})
	}()
	<-holding
	testhost.Must(failover.Mover{Manager: other}.DeclareDead(ctx, old.HostID))(t)
	testhost.Must(other.Rollback(ctx, project, s.ID, "test", api.RestoreCreate{CheckpointID: before.ID, Discard: true}))(t)
	if s := testhost.Must(objects.Sessions.Get(ctx, project, s.ID))(t); s.HostID != other.HostID {
		t.Fatalf("the session is on %s", s.HostID)
	}
	close(restored)
	if said := <-second; !strings.Contains(said, "403") {
		t.Errorf("the old VM was told %q", said)
	}
	post(other, "first", "charge 1")
	u.had(1)
	if log := testhost.Must(old.Gateway.EgressLog(s.ID, ""))(t).Items; log[len(log)-1].Verdict != string(api.RefusedStale) {
		t.Errorf("the old host logged %+v, want the last request refused as stale", log)
	}
}
