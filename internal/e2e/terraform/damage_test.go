package terraform

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func packs(t *testing.T, h *testhost.Host) []string {
	return testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store/packs/*.pack")))(t)
}

// newestData returns the largest pack that is not among earlier.
func newestData(t *testing.T, h *testhost.Host, earlier []string) (path string, content []byte) {
	for _, pack := range packs(t, h) {
		if data := testhost.Must(os.ReadFile(pack))(t); !slices.Contains(earlier, pack) && len(data) > len(content) {
			path, content = pack, data
		}
	}
	return path, content
}

// upgradedQEMU returns a PATH on which QEMU claims to be of another series.
func upgradedQEMU(t *testing.T) string {
	const name = "qemu-system-x86_64"
	dir := t.TempDir()
	must(t, os.Symlink(testhost.Must(exec.LookPath(name))(t), filepath.Join(dir, "installed")))
	script := "#!/bin/sh\n[ \"$1\" != --version ] || exec echo QEMU emulator version 99.0.0\nexec \"${0%/*}/installed\" \"$@\"\n"
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	return fmt.Sprintf("PATH=%s:%s", dir, os.Getenv("PATH"))
}

func TestDamageShowsInThePlanWithItsCauseAndBlocksNoDestroy(t *testing.T) {
	t.Parallel()
	// A seed has been scrubbed lately, so no scrub would be due below.
	h := testhost.Start(t, "--scrub-interval", "0")
	healthy, source := dormant(t, h), h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID})
	h.Sh(t, source, "head -c 4000000 /dev/urandom > /dev/shm/data")
	earlier := packs(t, h)
	h.Desire(t, source, api.DesiredSuspended)
	pack, sound := newestData(t, h, earlier)
	flipped := slices.Clone(sound)
	flipped[len(flipped)/2] ^= 1
	store := func(content []byte) { must(t, os.WriteFile(pack, content, 0o600)) }
	packID := strings.TrimSuffix(filepath.Base(pack), ".pack")

	w := newWorkspace(t, h)
	with := func(of *api.Session, attribute string) {
		w.configure("resource \"cairn_checkpoint\" \"c\" {\n name = \"golden\"\n session_id = %q\n %s\n}", of.ID, attribute)
	}
	golden := func() *api.Checkpoint { return testhost.Must(h.Client.Checkpoints.Get(t.Context(), "golden"))(t) }
	integrity := func() api.Integrity {
		return testhost.Must(h.Client.Verify(t.Context(), "golden", api.VerifyQuick))(t).Integrity
	}
	with(source, `verify = "full"`)
	w.run(0, apply())
	original := golden()

	t.Log("a flipped bit, found by a full check")
	store(flipped)
	w.planShows(`"corrupt" -> "ok"`, `Checkpoint "golden" is corrupt`, packID)
	with(source, "")
	w.run(1, apply(), "it is corrupt and cannot be repaired", packID, "-replace")
	store(sound)
	w.planIsEmpty()

	t.Log("a flipped bit, found by a quick check once the scrub has run")
	store(flipped)
	w.planIsEmpty()
	h.Flags = []string{"--scrub-interval", "1h"}
	h.Restart(t)
	testhost.Eventually(t, "the scrub has found it", func() bool { return integrity() == api.IntegrityCorrupt })
	w.planShows(`Checkpoint "golden" is corrupt`, packID)
	store(sound)

	t.Log("a host that can no longer run it")
	h.Env = []string{upgradedQEMU(t)}
	h.Restart(t)
	w.planShows(`Checkpoint "golden" is incompatible`, "this host runs", "99.0.0")
	h.Env = nil
	h.Restart(t)

	t.Log("a lost pack")
	must(t, os.Remove(pack))
	w.planShows(`Checkpoint "golden" is missing`, packID)
	w.run(1, apply(), "it is missing and cannot be repaired")
	if now := golden(); now.ID != original.ID || now.Digest != original.Digest {
		t.Fatalf("the name passed from %+v to %+v", original, now)
	}
	w.run(0, apply("-replace=cairn_checkpoint.c"), "1 added, 0 changed, 1 destroyed")
	with(healthy, `on_damage = "recapture"`)
	w.run(0, apply(), "forces replacement")
	if golden().CapturedFrom != healthy.ID || integrity() != api.IntegrityOK {
		t.Fatalf("the recapture left %+v, which is %s", golden(), integrity())
	}

	for _, pack := range packs(t, h) {
		must(t, os.Remove(pack))
	}
	w.run(0, apply("-destroy"), "missing from the store", "1 destroyed")
}
