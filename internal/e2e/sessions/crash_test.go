package sessions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestEarlyCrashRecoversWithTheTemplatesFilesAndPlaceholders(t *testing.T) {
	h := testhost.Shared(t)
	template := h.Template(t, "worker", api.TemplateSpec{
		Image: api.ImageBuiltin, MemoryMiB: 256, Start: []string{"worker"},
		Files: map[string]api.File{"/bin/worker": {Mode: "0755", Content: new("#!/bin/sh\necho ${KEY:+has}-key > /dev/shm/said; sleep 9999\n")}},
	})
	secret := testhost.Must(h.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: "v"}))(t)
	s := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"pay": {Host: "pay.test", Credential: &api.Credential{SecretID: secret.ID, Header: "Authorization", Env: "KEY"}},
	})})
	h.KillVMMs(t)
	awaitState(t, h, s, api.SessionCrashed)
	h.Desire(t, s, api.DesiredActive)
	if said := h.Sh(t, s, "until [ -s /dev/shm/said ]; do usleep 10000; done; cat /dev/shm/said"); said != "has-key" {
		t.Errorf("the workload said %q", said)
	}
}

func TestSnapshotNamesTheVMMThatTookItNotTheOneInstalled(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	// This is what hostd finds after an upgrade under a running VM.
	note := testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "jails/*/*/platform.json")))(t)[0]
	version := testhost.Must(h.Client.Info(t.Context()))(t).VMMVersion
	if err := os.WriteFile(note, []byte(strings.Replace(string(testhost.Must(os.ReadFile(note))(t)), version, "0.1.2", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := h.Client.Sessions.Create(t.Context(), api.SessionCreate{CheckpointID: h.Checkpoint(t, s).ID})
	if !api.HasCode(err, api.CodeIncompatible) || !strings.Contains(err.Error(), " 0.1.2, and this host runs") {
		t.Errorf("forking it: %v", err)
	}
}
