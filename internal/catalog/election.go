package catalog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"golang.org/x/sync/errgroup"
)

// electionPrefix starts the keys of the elections. All of a host's have one lease:
//
//	/cairn/jobs/JOB/LEASE   the ID of a host that stands; the oldest key has won
const electionPrefix = "/cairn/jobs/"

var errKeyGone = errors.New("its key in etcd is gone, or can no longer be watched")

// Stand enters a host in the election for each of jobs, by name, and calls those
// that it wins. A job's context has a mandate, and ends when the election is lost.
// Stand lasts as long as one lease does, and returns why that ended.
func (c *Catalog) Stand(ctx context.Context, hostID string, lease time.Duration, jobs map[string]func(context.Context)) error {
	err := c.revokeEarlierLeases(ctx, hostID)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	session, err := concurrency.NewSession(until(ctx, c.Etcd), concurrency.WithTTL(int(lease.Seconds())))
	if err != nil {
		return err
	}
	group.Go(func() error {
		<-session.Done()
		return errors.New("its lease in etcd has ended")
	})
	for name, job := range jobs {
		group.Go(func() error { return fmt.Errorf("%s: %w", name, c.runIfElected(ctx, session, hostID, name, job)) })
	}
	granted := Lease{c.Etcd, session.Lease()}
	defer granted.Revoke()
	return group.Wait()
}

// revokeEarlierLeases spares a host that was killed from waiting behind its own keys.
func (c *Catalog) revokeEarlierLeases(ctx context.Context, hostID string) error {
	resp, err := c.Etcd.Get(ctx, electionPrefix, clientv3.WithPrefix())
	if err != nil {
		return err
	}
	for _, kv := range resp.Kvs {
		if string(kv.Value) != hostID {
			continue
		}
		_, err := c.Etcd.Revoke(ctx, clientv3.LeaseID(kv.Lease))
		if err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	return nil
}

// runIfElected waits to win a job, does it until it is lost, and returns the cause.
func (c *Catalog) runIfElected(ctx context.Context, session *concurrency.Session, hostID, name string, job func(context.Context)) error {
	election := concurrency.NewElection(session, electionPrefix+name)
	err := election.Campaign(ctx, hostID)
	if err != nil {
		return err
	}
	// Campaign only waits for the older keys to go. This host's may have gone too.
	own, err := c.Etcd.Get(ctx, election.Key())
	if err != nil {
		return err
	}
	if own.Count == 0 {
		return errKeyGone
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		<-c.Etcd.Watch(ctx, election.Key(), clientv3.WithRev(own.Header.Revision+1))
		return errKeyGone
	})
	job(WithMandate(ctx, election.Key(), election.Rev()))
	return group.Wait()
}

// until returns a view of etcd whose own context is ctx. A campaign that is
// cancelled resigns on that context, and would wait for ever while etcd is down.
func until(ctx context.Context, etcd *clientv3.Client) *clientv3.Client {
	view := clientv3.NewCtxClient(ctx)
	view.KV, view.Lease, view.Watcher = etcd.KV, etcd.Lease, etcd.Watcher
	return view
}
