package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

func restore(t *testing.T, h *testhost.Host, code int, args ...string) string {
	t.Helper()
	return run(t, code, exec.Command(testhost.Bin("hostd"), append([]string{"restore", "--data-dir", h.DataDir}, args...)...))
}

func TestBackupRestoresOnANewHostInQuarantine(t *testing.T) {
	old, pay, dir := testhost.StartWith(t, testhost.Small), newPayments(t), t.TempDir()
	s := old.Session(t, api.SessionCreate{TemplateID: old.Small(t).ID, PolicyID: pay.policy(t, old)})
	hash := old.Sh(t, s, changeState)
	old.Checkpoint(t, s)
	equal(t, "the payment", old.Sh(t, s, payCommand), "charge 1")

	file, store, key := filepath.Join(dir, "cairn backup.gz"), filepath.Join(dir, "store"), filepath.Join(old.DataDir, "cluster.key")
	says(t, cairn(t, old, 1, "backup", file, "--", "false"), "was not written")
	equal(t, "files after a failed copy", len(testhost.Must(os.ReadDir(dir))(t)), 0)
	cairn(t, old, 0, "backup", file, "--", "cp", "-a", filepath.Join(old.DataDir, "store"), store)
	const unknownToTheBackup = "wget -qO- --post-data invoice=2 http://pay.test/charges 2>&1"
	equal(t, "a later payment", old.Sh(t, s, unknownToTheBackup), "charge 2")
	says(t, restore(t, old, 1, file), "another hostd")
	check(t, old.Shutdown())
	says(t, restore(t, old, 1, file), "already holds a cluster")

	h := testhost.New(t, "--store", store, "--cluster-key", key)
	whole, short, otherKey := testhost.Must(os.ReadFile(file))(t), filepath.Join(dir, "short"), filepath.Join(dir, "other.key")
	check(t, os.WriteFile(short, whole[:len(whole)-4], 0o600))
	testhost.Must(keyring.Load(otherKey, true))(t)
	says(t, restore(t, h, 1, short, "--cluster-key", key), "cut short")
	says(t, restore(t, h, 1, key, "--cluster-key", key), "not a file from `cairn backup`")
	says(t, restore(t, h, 1, file, "--cluster-key", otherKey), "not made with this cluster key")
	says(t, restore(t, h, 1, file), "--cluster-key")
	says(t, restore(t, h, 0, file, "--cluster-key", key), "quarantine lift")
	h.Restart(t)

	says(t, cairn(t, h, 2, "check"), "quarantined", "crashed")
	h.Desire(t, s, api.DesiredActive)
	equal(t, "the state at the last checkpoint", h.Sh(t, s, hashState), hash)
	told, _ := h.Try(t, s, unknownToTheBackup)
	says(t, told, "503")
	says(t, cairn(t, h, 0, "ledger", "quarantine", "lift"), "not in quarantine")
	equal(t, "the payment that the backup knows", h.Sh(t, s, payCommand), "charge 1")
	equal(t, "charges", pay.count(), 2)
	cairn(t, h, 0, "check")

	// The old directory stands for one that was put back from a copy.
	restore(t, old, 0, "--in-place")
	old.Restart(t)
	says(t, cairn(t, old, 0, "ledger", "quarantine", "show"), "is in quarantine", "hostd restore")
}
