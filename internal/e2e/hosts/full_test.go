package hosts

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func startSmallEtcd(t *testing.T) (*etcdCluster, *clientv3.Client) {
	members := startEtcd(t, 1, func(c *embed.Config) { c.QuotaBackendBytes = 4 << 20 })
	client := v3client.New(members.members[0].Server)
	t.Cleanup(func() { client.Close() })
	return members, client
}

// fill writes to the keys that key names until etcd refuses.
func fill(t *testing.T, client *clientv3.Client, key func(int) string) {
	for i := 0; ; i++ {
		_, err := client.Put(t.Context(), key(i), strings.Repeat("x", 32<<10))
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return
		}
		check(t, err)
	}
}

func TestHostStartsOnAnEtcdFullOfOldRevisions(t *testing.T) {
	members, client := startSmallEtcd(t)
	h := testhost.Start(t, members.hostFlags(t)...)
	h.Stop(syscall.SIGKILL)
	fill(t, client, func(int) string { return "/filler" })
	h.Restart(t)
	h.Policy(t, nil)
}

func TestFullEtcdIsMendedByDeleting(t *testing.T) {
	members, client := startSmallEtcd(t)
	h := testhost.Start(t, members.hostFlags(t)...)
	sessions := catalog.New(client).Sessions
	s := &catalog.Session{
		Meta: sessions.NewMeta(api.DefaultProject, api.Naming{Name: "unwanted"}), HostID: hostID(t, h), State: api.SessionSuspended,
	}
	testhost.Must(sessions.Create(t.Context(), s, catalog.Request{}))(t)
	fill(t, client, func(i int) string { return fmt.Sprint("/filler/", i) })

	check(t, h.Client.Sessions.Purge(t.Context(), s.ID))
	equal(t, "sessions", len(testhost.Must(h.Client.Sessions.List(t.Context()))(t)), 0)

	testhost.Must(client.Delete(t.Context(), "/filler/", clientv3.WithPrefix()))(t)
	testhost.Eventually(t, "the alarm is cleared", func() bool { return len(testhost.Must(client.AlarmList(t.Context()))(t).Alarms) == 0 })
	h.Policy(t, nil)
}
