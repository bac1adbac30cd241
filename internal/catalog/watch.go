package catalog

import (
	"cmp"
	"context"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// watch calls each with every answer to a watch, the first of which has Created
// set, until ctx ends, the watch breaks, or each fails. It never returns nil.
func watch(ctx context.Context, etcd *clientv3.Client, key string, each func(clientv3.WatchResponse) error, opts ...clientv3.OpOption) error {
	// A member that is cut off from its leader would fall silent and say nothing of it.
	watching, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for resp := range etcd.Watch(watching, key, append(opts, clientv3.WithCreatedNotify())...) {
		if resp.CompactRevision != 0 {
			return errCompacted
		}
		if err := resp.Err(); err != nil {
			return cmp.Or(ctx.Err(), unavailable(err))
		}
		if err := each(resp); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), unavailable(errors.New("the watch has ended")))
}

var errCompacted = unavailable(errors.New("the changes that a watch had yet to see have been compacted"))

// WatchHost tells a host of changes to its own sessions, until ctx ends or the
// watch breaks, and returns the cause. It calls gap once it is watching, for the
// caller to catch up, and then changed for each write or deletion of a session
// whose host is, or just was, hostID. All calls are made in the caller's goroutine.
//
// Writes by a host of 0.1.0 arrive by way of FollowIndex, and several may come as one.
func (c *Catalog) WatchHost(ctx context.Context, hostID string, changed func(project, id string), gap func() error) error {
	return watch(ctx, c.Etcd, kindSession.hostList(hostID), func(resp clientv3.WatchResponse) error {
		if resp.Created {
			return gap()
		}
		for _, event := range resp.Events {
			project, id, _ := strings.Cut(address(string(event.Kv.Key)), "/")
			changed(project, id)
		}
		return nil
	}, clientv3.WithPrefix())
}

// Unchanged reports whether each key still has the ModRevision that is given for it.
func (c *Catalog) Unchanged(ctx context.Context, revisions map[string]int64) (bool, error) {
	var same []clientv3.Cmp
	for key, revision := range revisions {
		same = append(same, clientv3.Compare(clientv3.ModRevision(key), "=", revision))
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.Etcd.Txn(ctx).If(same...).Commit()
	return err == nil && resp.Succeeded, unavailable(err)
}
