package sessions

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestDoctorSaysWhatAnUpgradeWouldStrandAndIsRight(t *testing.T) {
	programs := t.TempDir() // it must outlast the host, whose shutdown runs one
	h, ctx := testhost.StartWith(t, testhost.Builtin), t.Context()
	says := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%q is not in:\n%s", part, text)
			}
		}
	}
	qemu := func(version string) string {
		path := filepath.Join(programs, "qemu-"+version)
		if err := os.WriteFile(path, []byte("#!/bin/sh\necho QEMU emulator version "+version+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		return path
	}
	info := testhost.Must(h.Client.Info(ctx))(t)
	patched, next := qemu(info.VMMVersion+"9"), qemu("99.1.0")
	template := testhost.Must(h.Client.Templates.Update(ctx, h.Builtin(t).ID, api.TemplateUpdate{Shared: new(true)}))(t)
	running := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	checkpoint := h.Checkpoint(t, running)
	other := testhost.Must(client.New(client.Config{Endpoint: h.Endpoint, Project: "other"}))(t)
	testhost.Must(other.Sessions.Create(ctx, api.SessionCreate{Naming: api.Naming{Name: "resting"}, TemplateID: template.ID, DesiredState: api.DesiredSuspended}))(t)

	says(h.Doctor(t, 0), "every snapshot has a host")
	says(h.Doctor(t, 0, "--upgrade", "--qemu", patched), "strands nothing")
	says(h.Doctor(t, 3, "--upgrade", "--qemu", next), "Would be stranded", "runs qemu 99.1.0", "--from-disk", template.ID, running.ID, checkpoint.ID, "other/resting")
	says(h.Doctor(t, 3, "--without-host", info.HostID, "--list", "1"), "none would be left", "and 3 more")
	says(h.Doctor(t, 1, "--without-host", "elsewhere"), `no host "elsewhere"`)
	says(h.Doctor(t, 1, "--host-kernel", "new"), "such as 6.12")
	says(h.Doctor(t, 1, "--upgrade", "--socket", filepath.Join(t.TempDir(), "none")), "only a running hostd")
	var report api.UpgradeReport
	if err := json.Unmarshal([]byte(h.Doctor(t, 3, "--upgrade", "--qemu", next, "--json")), &report); err != nil {
		t.Fatal(err)
	}
	if s := report.Stranded; len(s) != 1 || s[0].Already || s[0].VMMVersion != info.VMMVersion || s[0].Count != (api.Holders{Checkpoints: 1, Templates: 1, Sessions: 2}) {
		t.Errorf("the report has %+v", s)
	}

	if err := h.Client.Sessions.Purge(ctx, running.ID); err != nil {
		t.Fatal(err)
	}
	says(h.RefusesToStart(t, "--cpu-template", "T2"), "--cpu-template is for Firecracker")
	h.Flags = []string{"--qemu", next}
	h.Restart(t)
	_, err := h.Client.Sessions.Create(ctx, api.SessionCreate{CheckpointID: checkpoint.ID})
	if !api.HasCode(err, api.CodeIncompatible) {
		t.Fatalf("a fork after the upgrade: %v", err)
	}
	says(err.Error(), "runs qemu 99.1.0", "--from-disk")
	says(h.Doctor(t, 0), "checkpoints: 1, templates: 1, sessions: 1")
	says(h.Doctor(t, 0, "--upgrade", "--qemu", next), "Already stranded", checkpoint.ID)
	if back := h.Doctor(t, 0, "--upgrade"); strings.Contains(back, checkpoint.ID) {
		t.Errorf("going back to the first QEMU would leave it stranded:\n%s", back)
	}
}
