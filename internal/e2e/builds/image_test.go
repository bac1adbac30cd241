package builds

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
)

// bareImage has one static program, and no shell, libc or /etc.
func bareImage(t *testing.T) v1.Image {
	t.Helper()
	busybox := testhost.Must(os.ReadFile(testhost.Must(image.FindBusyBox())(t)))(t)
	return imagetest.Image(t, "amd64",
		v1.Config{User: "1234:5678", WorkingDir: "/app/data", Env: []string{"PATH=/app", "KEPT=image", "CHANGED=image"}},
		imagetest.Tar(t, imagetest.File("app/busybox", 0o755, string(busybox)), imagetest.Dir("app/data").Owned(1234, 5678)))
}

// dockerLogin returns a Docker configuration whose helper knows the registry's password.
func dockerLogin(t *testing.T, registry imagetest.Registry) string {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "config.json", fmt.Sprintf(`{"credHelpers": {%q: "test"}}`, registry.Host))
	write(t, dir, "docker-credential-test", fmt.Sprintf("#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", imagetest.Username, imagetest.Password))
	return dir
}

var login = &api.RegistryAuth{Username: imagetest.Username, Password: imagetest.Password}

func TestPrivateImageWithNoShellRunsAsItsOwnUser(t *testing.T) {
	h, registry, bare := shared(t), imagetest.StartRegistry(t), bareImage(t)
	reference := registry.Push(t, "team/app:1", bare)
	spec := api.TemplateSpec{
		Image: reference, MemoryMiB: 128, Env: map[string]string{"CHANGED": "template"},
		Files:     map[string]api.File{"/app/data/page": {Content: new("served")}},
		Start:     []string{"busybox", "httpd", "-f", "-p", "8080"},
		Ready:     &api.Ready{Command: []string{"busybox", "wget", "-q", "-O", "fetched", "http://127.0.0.1:8080/page"}},
		OnRestore: []string{"busybox", "mkdir", "restored"},
	}
	start := func(c *client.Client, name string, auth *api.RegistryAuth) string {
		return testhost.Must(c.Templates.Create(t.Context(), api.TemplateCreate{Naming: api.Naming{Name: name}, TemplateSpec: spec, RegistryAuth: auth}))(t).ID
	}
	first, second := start(h.Client, "bare", login), start(h.Client, "bare-twin", login)
	built, twin := testhost.Must(h.Client.WaitTemplate(t.Context(), first))(t), testhost.Must(h.Client.WaitTemplate(t.Context(), second))(t)
	if digest := testhost.Must(bare.Digest())(t).String(); built.ImageDigest != digest || built.Progress != nil {
		t.Errorf("the image digest is %s, want %s; progress is %+v", built.ImageDigest, digest, built.Progress)
	}
	if twin.Digest != built.Digest || (twin.ReusedFrom == first) == (built.ReusedFrom == second) {
		t.Errorf("of two identical builds at once, one should reuse the other:\n%+v\n%+v", built, twin)
	}

	s := h.Session(t, api.SessionCreate{TemplateID: twin.ID})
	busybox := func(args ...string) string {
		return run(t, h, s, api.CommandCreate{Command: append([]string{"busybox"}, args...)})
	}
	wantText(t, busybox("id"), "uid=1234 gid=5678")
	wantText(t, busybox("env"), "KEPT=image", "CHANGED=template")
	wantText(t, busybox("stat", "-c", "%n %u:%g", "page", "fetched", "restored"), "page 0:0", "fetched 1234:5678", "restored 1234:5678")
	wantText(t, busybox("ps", "-o", "user,args"), "1234     busybox httpd")
	wantText(t, run(t, h, s, api.CommandCreate{Command: []string{"busybox", "stat", "-c", "%u", "/proc/self/cwd/busybox", "/proc/self/"}, User: "0", Dir: ".."}), "0\n0")

	t.Run("reuse needs the credentials", func(t *testing.T) {
		_, err := h.Client.WaitTemplate(t.Context(), start(h.Client, "bare-stranger", nil))
		wantText(t, err, "wants credentials", "docker login")
	})
	t.Run("another project builds for itself", func(t *testing.T) {
		wantNewBuild(t, testhost.Must(client.New(client.Config{Endpoint: h.Endpoint, Project: "other"}))(t), spec)
	})
	t.Run("a moved tag is a new build", func(t *testing.T) {
		registry.Push(t, "team/app:1", imagetest.Image(t, "amd64", v1.Config{}, imagetest.Tar(t, imagetest.File("a", 0o644, ""))))
		wantNewBuild(t, h.Client, spec)
	})
	t.Run("the password is kept nowhere", func(t *testing.T) {
		files := 0
		check(t, filepath.WalkDir(filepath.Join(h.DataDir, "etcd"), func(path string, entry fs.DirEntry, err error) error {
			content, _ := os.ReadFile(path)
			if bytes.Contains(content, []byte(reference)) {
				files++
			}
			if bytes.Contains(content, []byte(imagetest.Password)) {
				t.Errorf("%s holds the password", path)
			}
			return err
		}))
		if files == 0 || strings.Contains(h.Log(), imagetest.Password) {
			t.Errorf("%d of etcd's files hold the template, and the log is:\n%s", files, h.Log())
		}
	})
}

func TestSetupWithNoShellSaysSo(t *testing.T) {
	h, registry := shared(t), imagetest.StartRegistry(t)
	reference := registry.Push(t, "app:1", bareImage(t))
	out, err := cairn(t, h, dockerLogin(t, registry), "template", "create", "shell-less", "--image", reference, "--memory", "128", "--setup", "true")
	wantText(t, err, "exit status 1")
	wantText(t, out, "booting\n", "setup[0]", "setup needs a shell at /bin/sh")
}

func TestBadArchivesFailClearlyAndLeaveNothing(t *testing.T) {
	t.Parallel()
	h, dir := testhost.Start(t), t.TempDir()
	whole := imagetest.Saved(t, bareImage(t))
	for want, content := range map[string][]byte{
		"truncated":   whole[:len(whole)/2],
		"linux/arm64": imagetest.Saved(t, imagetest.Image(t, "arm64", v1.Config{}, imagetest.Tar(t, imagetest.File("a", 0o644, "")))),
		"disk_mib":    imagetest.Tar(t, imagetest.File("big", 0o644, strings.Repeat("x", 64<<20))),
		"leads out":   imagetest.Tar(t, imagetest.File("../a", 0o644, "")),
	} {
		path := write(t, dir, "mön image.tar", string(content))
		out, err := cairn(t, h, dir, "template", "create", "bad", "--archive", path, "--disk", "64")
		wantText(t, err, "exit status 1")
		wantText(t, out, "uploading "+path, fmt.Sprintf("image_archive %q", path), want)
	}
	staging := filepath.Join(h.DataDir, "staging")
	if left := testhost.Must(os.ReadDir(staging))(t); len(left) > 0 {
		t.Errorf("left in staging: %v", left)
	}
	out, _ := cairn(t, h, dir, "template", "create", "bad", "--archive", dir)
	wantText(t, out, "not an OCI layout")

	crashed := write(t, staging, "image-1/root/a", "")
	h.Restart(t)
	if _, err := os.Stat(crashed); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a restart kept an unpacked image: %v", err)
	}
}
