//go:build long

package hosts

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// footprint is all that a cluster keeps.
type footprint struct{ storeBytes, objects, keys, etcdBytes int64 }

func measureFootprint(t *testing.T, etcd *clientv3.Client, dir string) (f footprint) {
	// Files come and go during the walk.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // as above
		}
		if info, err := entry.Info(); err == nil {
			f.storeBytes, f.objects = f.storeBytes+info.Size(), f.objects+1
		}
		return nil
	})
	for _, kv := range testhost.Must(etcd.Get(t.Context(), "/cairn/", clientv3.WithPrefix()))(t).Kvs {
		f.keys, f.etcdBytes = f.keys+1, f.etcdBytes+int64(len(kv.Key)+len(kv.Value))
	}
	return f
}

// hostd has its default flags, and the test asks for no collection.
func TestLongStoreAndEtcdStayFlatOverAThousandPoints(t *testing.T) {
	const points, step, slack = 1000, 25, 192 << 20
	members, dir := startEtcd(t, 1), filepath.Join(t.TempDir(), "store")
	h := testhost.Start(t, append(members.flags(members.addresses...), "--store", dir)...)
	etcd := v3client.New(members.members[0].Server)
	defer etcd.Close()
	s := h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID, Protection: api.Protection{CheckpointEvery: "100ms"}})
	const churn = "while :; do dd if=/dev/urandom of=/dev/shm/churn bs=64k count=16 conv=notrunc 2>/dev/null; usleep 20000; done"
	testhost.Must(h.Client.StartCommand(t.Context(), s.ID, api.CommandCreate{Command: []string{"sh", "-c", churn}, Detach: true}))(t)

	// A point lasts for three intervals, so the test may miss a few. It counts only those that it sees.
	stored, total := map[string]int64{}, int64(0)
	var first, peak footprint
	for goal := step; goal <= points; goal += step {
		testhost.Eventually(t, fmt.Sprint("there have been ", goal, " points"), func() bool {
			for _, c := range testhost.Must(h.Client.Checkpoints.Find(t.Context(), client.Filter{Automatic: true}))(t) {
				total += c.StoredBytes - stored[c.ID]
				stored[c.ID] = c.StoredBytes
			}
			return len(stored) >= goal
		})
		now := measureFootprint(t, etcd, dir)
		first = cmp.Or(first, now)
		peak = footprint{max(peak.storeBytes, now.storeBytes), max(peak.objects, now.objects), max(peak.keys, now.keys), max(peak.etcdBytes, now.etcdBytes)}
		t.Logf("after %4d points, which stored %4d MiB: %+v", len(stored), total>>20, now)
	}
	if total < 2*slack {
		t.Errorf("the points stored only %d MiB, which shows nothing", total>>20)
	}
	// A fourth point, with its index entries and its pin, may be there at any one time.
	if peak.storeBytes > first.storeBytes+slack || peak.objects > first.objects+points || peak.keys > first.keys+25 || peak.etcdBytes > first.etcdBytes+16<<10 {
		t.Errorf("it grew from %+v to %+v", first, peak)
	}
	fork := h.Fork(t, h.Checkpoint(t, s))
	equal(t, "the guest after all those collections", h.Sh(t, fork, "wc -c < /dev/shm/churn"), "1048576")
}
