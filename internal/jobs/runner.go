package jobs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	prefix = "/cairn/jobs/"
	// retryPause is the wait before a host that has lost its lease stands again.
	retryPause = time.Second
	// revokeTimeout keeps an etcd that is down from holding up hostd's exit.
	revokeTimeout = 2 * time.Second
)

var errKeyGone = errors.New("its key in etcd is gone, or can no longer be watched")

// A Runner is one host's part in the elections.
type Runner struct {
	Etcd *clientv3.Client
	// HostID stays the same across restarts. No two live processes share one.
	HostID string
	// Lease is how long the jobs wait for a runner that has fallen silent.
	Lease time.Duration
	Log   *slog.Logger
}

// Run stands for each job, and does those that it wins, until ctx ends. It
// returns once they have stopped and other hosts are free to take them.
func (r Runner) Run(ctx context.Context, jobs ...Job) {
	for ctx.Err() == nil {
		err := r.stand(ctx, jobs)
		if err != nil && ctx.Err() == nil {
			r.Log.Warn("this host runs no background jobs until it is elected again", "cause", err)
		}
		sleep(ctx, retryPause)
	}
}

// stand lasts as long as one lease does.
func (r Runner) stand(ctx context.Context, jobs []Job) error {
	err := r.revokeEarlierLeases(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	session, err := concurrency.NewSession(until(ctx, r.Etcd), concurrency.WithTTL(int(r.Lease.Seconds())))
	if err != nil {
		return err
	}
	group.Go(func() error {
		<-session.Done()
		return errors.New("its lease in etcd has ended")
	})
	for _, job := range jobs {
		group.Go(func() error { return fmt.Errorf("%s: %w", job.Name, r.runIfElected(ctx, session, job)) })
	}
	err = group.Wait()

	revoking, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeTimeout)
	defer cancel()
	_, _ = r.Etcd.Revoke(revoking, session.Lease()) // or else it expires
	return err
}

// revokeEarlierLeases spares a host that was killed from waiting behind its own keys.
func (r Runner) revokeEarlierLeases(ctx context.Context) error {
	resp, err := r.Etcd.Get(ctx, prefix, clientv3.WithPrefix())
	if err != nil {
		return err
	}
	for _, kv := range resp.Kvs {
		if string(kv.Value) != r.HostID {
			continue
		}
		_, err := r.Etcd.Revoke(ctx, clientv3.LeaseID(kv.Lease))
		if err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	return nil
}

// runIfElected waits to win a job, does it until it is lost, and returns the cause.
func (r Runner) runIfElected(ctx context.Context, session *concurrency.Session, job Job) error {
	election := concurrency.NewElection(session, prefix+job.Name)
	err := election.Campaign(ctx, r.HostID)
	if err != nil {
		return err
	}
	// Campaign only waits for the older keys to go. This host's may have gone too.
	own, err := r.Etcd.Get(ctx, election.Key())
	if err != nil {
		return err
	}
	if own.Count == 0 {
		return errKeyGone
	}
	r.Log.Info("this host runs a job for the cluster", "job", job.Name)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		<-r.Etcd.Watch(ctx, election.Key(), clientv3.WithRev(own.Header.Revision+1))
		return errKeyGone
	})
	job.Repeat(catalog.Fenced(ctx, election.Key(), election.Rev()), r.Log)
	return group.Wait()
}

// until returns a view of etcd whose own context is ctx. A campaign that is
// cancelled resigns on that context, and would wait for ever while etcd is down.
func until(ctx context.Context, etcd *clientv3.Client) *clientv3.Client {
	view := clientv3.NewCtxClient(ctx)
	view.KV, view.Lease, view.Watcher = etcd.KV, etcd.Lease, etcd.Watcher
	return view
}
