package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// clone returns a host that has not started, with a copy of h's records.
func clone(t *testing.T, h *testhost.Host) *testhost.Host {
	t.Helper()
	copied := testhost.New(t, h.Flags...)
	check(t, os.MkdirAll(copied.DataDir, 0o700))
	files := testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "*.json")))(t)
	run(t, 0, exec.Command("cp", append(files, copied.DataDir)...))
	return copied
}

// becomeNewHost does what a refused copy is told to.
func becomeNewHost(t *testing.T, h *testhost.Host) {
	t.Helper()
	check(t, os.Remove(filepath.Join(h.DataDir, "host.json")))
	h.Restart(t)
}

func TestCopyOfAServingHostIsRefused(t *testing.T) {
	members := startEtcd(t, 1)
	original := testhost.Start(t, members.hostFlags(t)...)
	id, copied := hostID(t, original), clone(t, original)
	client := v3client.New(members.members[0].Server)
	defer client.Close()
	pin := catalog.PinPrefix + id + "/pin"
	testhost.Must(client.Put(t.Context(), pin, `{"format":1,"data":{}}`))(t)

	says(t, refusesToServe(t, copied), id, "is a copy", "host.json")
	equal(t, "the original's pins", testhost.Must(client.Get(t.Context(), pin))(t).Count, 1)

	becomeNewHost(t, copied)
	equal(t, "hosts", len(testhost.Must(original.Client.Hosts(t.Context()))(t)), 2)
}

func TestDataDirectoryMovesButLeavesNoHostBehind(t *testing.T) {
	before := testhost.Start(t, startEtcd(t, 1).hostFlags(t)...)
	id := hostID(t, before)
	check(t, before.Shutdown())
	after := clone(t, before)
	after.Restart(t)
	equal(t, "the host that has moved", hostID(t, after), id)

	// Its VMs would run on while its hostd is stopped.
	after.Stop(syscall.SIGTERM)
	says(t, refusesToServe(t, before), id, "is a copy")
	after.Restart(t)
	becomeNewHost(t, before)
}

func TestHostStopsOnceACopyHasTakenItsPlace(t *testing.T) {
	members := startEtcd(t, 1)
	original := testhost.Start(t, members.hostFlags(t)...)
	copied := clone(t, original)
	client := v3client.New(members.members[0].Server)
	defer client.Close()

	// This is how etcd sees a host that has been cut off.
	check(t, syscall.Kill(original.PID(), syscall.SIGSTOP))
	wake := func() { _ = syscall.Kill(original.PID(), syscall.SIGCONT) }
	defer wake()
	up := testhost.Must(client.Get(t.Context(), cluster.Prefix+"up/", clientv3.WithPrefix()))(t)
	testhost.Must(client.Revoke(t.Context(), clientv3.LeaseID(up.Kvs[0].Lease)))(t)
	copied.Restart(t)
	wake()

	awaitExit(t, original)
	says(t, original.Log(), "is a copy")
	equal(t, "the copy is up", testhost.Must(copied.Client.Hosts(t.Context()))(t)[0].Up, true)
	becomeNewHost(t, original)
}
