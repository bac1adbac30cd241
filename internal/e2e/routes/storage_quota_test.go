package routes

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestProjectOverItsStorageQuotaCannotGrowAndLosesNothing(t *testing.T) {
	r, ctx := newRemote(t), t.Context()
	c, create := r.local(t, "stored"), api.SessionCreate{TemplateID: r.sharedTemplate(t).ID}
	s := start(t, c, create)
	kept := testhost.Must(c.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: s.ID}))(t)
	t.Cleanup(func() { _ = c.Checkpoints.Purge(context.Background(), kept.ID) })
	file := filepath.Join(t.TempDir(), "upload")
	if err := os.WriteFile(file, []byte("more"), 0o600); err != nil {
		t.Fatal(err)
	}

	p := testhost.Must(c.SetQuota(ctx, api.ProjectUpdate{MaxStorageMiB: new(int64(1))}))(t)
	if p.Quota.StorageMiB != 1 || p.Usage.StorageMiB < 1 {
		t.Fatalf("the project is %+v", p)
	}
	metrics := r.Metrics(t)
	for _, want := range []string{
		`cairn_project_storage_bytes{project="stored"} `, `cairn_project_storage_quota_bytes{project="stored"} 1.048576e+06`,
		`cairn_job_failures_total{name="count-storage"} `,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
	}
	refused := func(_ any, err error) {
		t.Helper()
		if !api.HasCode(err, api.CodeQuota) || !strings.Contains(err.Error(), "its quota is 1 MiB") {
			t.Errorf("want a refusal that gives the quota, got %v", err)
		}
	}
	refused(c.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: s.ID}))
	refused(c.Fork(ctx, s.ID, api.ForkCreate{}))
	refused(c.Sessions.Create(ctx, create))
	refused(c.UploadFile(ctx, file))
	refused(c.Restore(ctx, s.ID, api.RestoreCreate{CheckpointID: kept.ID}))

	if s = testhost.Must(c.Sessions.Update(ctx, s.ID, api.SessionUpdate{DesiredState: new(api.DesiredSuspended)}))(t); s.State != api.SessionSuspended {
		t.Errorf("the session is %s after a suspend", s.State)
	}
	testhost.Must(c.Restore(ctx, s.ID, api.RestoreCreate{CheckpointID: kept.ID, Discard: true}))(t)

	for _, err := range []error{c.Sessions.Purge(ctx, s.ID), c.Checkpoints.Purge(ctx, kept.ID)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	testhost.Must(c.UploadFile(ctx, file))(t)
	testhost.Must(c.SetQuota(ctx, api.ProjectUpdate{MaxStorageMiB: new(int64(0))}))(t)
}

func TestAForkThatFillsTheQuotaIsMadeAndItsSourceStaysProtected(t *testing.T) {
	r, ctx := newRemote(t), t.Context()
	c := r.local(t, "filled")
	s := start(t, c, api.SessionCreate{TemplateID: r.sharedTemplate(t).ID})
	current := func() *api.Session { return testhost.Must(c.Sessions.Get(ctx, s.ID))(t) }
	sh := func(script string) {
		t.Helper()
		var out strings.Builder
		if code, err := c.Run(ctx, s.ID, api.CommandCreate{Command: []string{"sh", "-c", script}}, client.Stdio{Out: &out, Err: &out}); code != 0 || err != nil {
			t.Fatalf("%s: exit code %d, %v\n%s", script, code, err, &out)
		}
	}
	limit := func(mib int64) *api.Project {
		return testhost.Must(c.SetQuota(ctx, api.ProjectUpdate{MaxStorageMiB: &mib}))(t)
	}
	limit(limit(1<<20).Usage.StorageMiB + 1)
	t.Cleanup(func() { _, _ = c.SetQuota(context.Background(), api.ProjectUpdate{MaxStorageMiB: new(int64(0))}) })
	sh("head -c 3000000 /dev/urandom > /dev/shm/data")

	forks := testhost.Must(c.Fork(ctx, s.ID, api.ForkCreate{SessionCreate: api.SessionCreate{FromDisk: true, DesiredState: api.DesiredSuspended}}))(t)
	t.Cleanup(func() {
		_ = c.Sessions.Purge(context.Background(), forks.Sessions[0].ID)
		_ = c.Checkpoints.Purge(context.Background(), forks.CheckpointID)
	})
	_, err := c.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: s.ID})
	wantCode(t, "a checkpoint after the fork", err, api.CodeQuota)

	limit(1)
	asked := time.Now()
	testhost.Must(c.Sessions.Update(ctx, s.ID, api.SessionUpdate{CheckpointEvery: new(api.Duration("200ms"))}))(t)
	testhost.Eventually(t, "there is a recovery point", func() bool { return current().RecoveryPointAt.After(asked) })
	testhost.Must(c.Sessions.Update(ctx, s.ID, api.SessionUpdate{CheckpointEvery: new(api.Duration(""))}))(t)

	sh("echo kept > /last && sync")
	// The guest may be gone before it has answered.
	_, _ = c.StartCommand(ctx, s.ID, api.CommandCreate{Command: []string{"busybox", "reboot", "-f"}, Detach: true})
	testhost.Eventually(t, "the session has crashed", func() bool { return current().State == api.SessionCrashed })
	testhost.Must(c.Sessions.Update(ctx, s.ID, api.SessionUpdate{DesiredState: new(api.DesiredActive)}))(t)
	sh("grep kept /last")
}
