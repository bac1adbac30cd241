package catalog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// RequestRetention is how long an Idempotency-Key is remembered.
const RequestRetention = 24 * time.Hour

// Request identifies one create across its retries. With no Key, it is never
// taken for an earlier one.
type Request struct {
	Key string
	// Digest stands for the route and the body.
	Digest string
}

type requestRecord struct {
	Digest string `json:"digest"`
	ID     string `json:"id"`
}

func (r Request) key(project string) string {
	return fmt.Sprintf("%s%s/%x", RequestPrefix, project, sha256.Sum256([]byte(r.Key)))
}

func (r Request) claim(ctx context.Context, etcd *clientv3.Client, change *txn, meta *Meta) error {
	if r.Key == "" {
		return nil
	}
	lease, err := requestLease(ctx, etcd)
	if err != nil {
		return err
	}
	change.require(absent(r.key(meta.Project)), errRaced)
	change.put(r.key(meta.Project), requestRecord{Digest: r.Digest, ID: meta.ID}, clientv3.WithLease(lease))
	return nil
}

// leaseSharing is how long requests go on using one lease, since a grant is a commit of its own.
const leaseSharing = time.Minute

type sharedLease struct {
	etcd *clientv3.Client
	id   clientv3.LeaseID
}

// latestLease needs no more room than this, as a hostd has one etcd.
var latestLease atomic.Pointer[sharedLease]

// requestLease returns a lease that has at least RequestRetention left.
func requestLease(ctx context.Context, etcd *clientv3.Client) (clientv3.LeaseID, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if l := latestLease.Load(); l != nil && l.etcd == etcd {
		// Asking commits nothing, and also finds a lease that has been lost.
		left, err := etcd.TimeToLive(ctx, l.id)
		if err == nil && left.TTL > int64(RequestRetention.Seconds()) {
			return l.id, nil
		}
	}
	granted, err := etcd.Grant(ctx, int64((RequestRetention + leaseSharing).Seconds()))
	if err != nil {
		return 0, unavailable(err)
	}
	latestLease.Store(&sharedLease{etcd, granted.ID})
	return granted.ID, nil
}

// Replay returns the object that request created, or nil if it is new.
func (t *Table[T, P]) Replay(ctx context.Context, project string, request Request) (P, error) {
	if request.Key == "" {
		return nil, nil
	}
	var earlier requestRecord
	if revision, err := load(ctx, t.etcd, request.key(project), &earlier); revision == 0 || err != nil {
		return nil, err
	}
	if earlier.Digest != request.Digest {
		return nil, api.Errorf(api.CodeKeyReused, "this Idempotency-Key made %s from a different request: use a new key", earlier.ID)
	}
	return t.Get(ctx, project, earlier.ID)
}

// Landed reports whether a create that failed with err was committed all the same.
// A retry would find that record, and nobody would be acting on it.
func (t *Table[T, P]) Landed(ctx context.Context, record P, err error) bool {
	if !api.HasCode(err, api.CodeUnavailable) {
		return false
	}
	_, err = t.Get(context.WithoutCancel(ctx), record.Metadata().Project, record.Metadata().ID)
	return err == nil
}
