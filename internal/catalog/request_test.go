package catalog_test

import (
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestRequestsShareALeaseOnlyWithinOneEtcd(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f"}
	for range 2 {
		c, _ := catalogtest.New(t)
		for _, name := range names {
			testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, name), catalog.Request{Key: name}))(t)
		}
		leases := map[int64]bool{}
		for _, kv := range testhost.Must(c.Etcd.Get(t.Context(), catalog.RequestPrefix, clientv3.WithPrefix()))(t).Kvs {
			leases[kv.Lease] = true
			lease := testhost.Must(c.Etcd.TimeToLive(t.Context(), clientv3.LeaseID(kv.Lease)))(t)
			if float64(lease.GrantedTTL) <= catalog.RequestRetention.Seconds() {
				t.Errorf("a lease of %d s is too short for the last request that shares it", lease.GrantedTTL)
			}
		}
		if len(leases) == 0 || len(leases) == len(names) {
			t.Errorf("%d requests have %d leases", len(names), len(leases))
		}
	}
}

func TestARequestDoesNotShareALeaseThatIsLost(t *testing.T) {
	c, _ := catalogtest.New(t)
	for _, name := range []string{"a", "b"} {
		testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, name), catalog.Request{Key: name}))(t)
		kv := testhost.Must(c.Etcd.Get(t.Context(), catalog.RequestPrefix, clientv3.WithPrefix()))(t).Kvs[0]
		testhost.Must(c.Etcd.Revoke(t.Context(), clientv3.LeaseID(kv.Lease)))(t)
	}
}
