package catalog

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CountSessions returns how many sessions of all projects are in each of some
// states. It reads no record, unless the index has yet to be built.
func (c *Catalog) CountSessions(ctx context.Context, states ...api.SessionState) (map[api.SessionState]int64, error) {
	reads := []clientv3.Op{clientv3.OpGet(markKey, clientv3.WithCountOnly())}
	for _, state := range states {
		reads = append(reads, clientv3.OpGet(kindSession.clusterList(term("state", string(state))), clientv3.WithPrefix(), clientv3.WithCountOnly()))
	}
	resp, err := c.Txn(ctx, nil, reads...)
	if err != nil {
		return nil, err
	}
	counts := map[api.SessionState]int64{}
	if indexed := resp.Responses[0].GetResponseRange().GetCount() > 0; indexed {
		for i, state := range states {
			counts[state] = resp.Responses[1+i].GetResponseRange().GetCount()
		}
		return counts, nil
	}
	for s, err := range c.Sessions.Readable(ctx, "", nil) {
		if err != nil {
			return nil, err
		}
		counts[s.State]++
	}
	return counts, nil
}
