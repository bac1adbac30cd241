package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// saveCopy returns a function that puts dir back as it is now.
func saveCopy(t *testing.T, dir string) (putBack func()) {
	saved := filepath.Join(t.TempDir(), "saved")
	run(t, 0, exec.Command("cp", "--archive", "--sparse=always", dir, saved))
	return func() {
		check(t, os.RemoveAll(dir))
		run(t, 0, exec.Command("cp", "--archive", "--sparse=always", saved, dir))
	}
}

func writeToEtcd(t *testing.T, h *testhost.Host) {
	for range 30 {
		h.Policy(t, nil)
	}
}

func TestEmbeddedEtcdThatWasPutBackIsRefused(t *testing.T) {
	h := testhost.Start(t)
	h.Stop(syscall.SIGTERM)
	putBack := saveCopy(t, filepath.Join(h.DataDir, "etcd"))

	// The second time, the copy is also older than the first restore.
	for range 2 {
		h.Restart(t)
		writeToEtcd(t, h)
		h.Stop(syscall.SIGTERM)
		putBack()
		says(t, refusesToServe(t, h), "gone back in time", "hostd restore --in-place")
		restore(t, h, 0, "--in-place")
	}
	h.Restart(t)
	says(t, cairn(t, h, 0, "ledger", "quarantine", "show"), "is in quarantine")
}

func TestClusterStopsWhenEtcdIsPutBackUnderIt(t *testing.T) {
	members := startEtcd(t, 1)
	flags := members.hostFlags(t)
	h := testhost.Start(t, flags...)
	members.stop(0)
	putBack := saveCopy(t, members.configs[0].Dir)
	members.restart(t, 0)
	writeToEtcd(t, h)

	members.stop(0)
	putBack()
	members.restart(t, 0)
	awaitExit(t, h)
	says(t, h.Log(), "gone back in time")
	newcomer := testhost.New(t, flags...)
	says(t, refusesToServe(t, newcomer), "gone back in time")

	// One restore, from any machine, does for every host.
	store := slices.Index(flags, "--store")
	restore(t, newcomer, 0, slices.Concat(flags[:store], flags[store+2:], []string{"--in-place"})...)
	h.Restart(t)
	says(t, cairn(t, h, 0, "ledger", "quarantine", "show"), "is in quarantine")
}
