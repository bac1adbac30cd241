package catalog

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
)

const (
	// recordsAndMark starts the keys of all records, and markKey. A watch that sees
	// a write of the mark has therefore seen every earlier write of a record.
	recordsAndMark = "/cairn/objects"
	// markKey holds a revision up to which every write is in the index. While it
	// is absent, the index is not to be trusted, and Select reads the records.
	markKey = recordsAndMark + "-indexed/1"
	// markInterval keeps the mark well ahead of etcd's compaction.
	markInterval = time.Minute
)

var (
	errNoMark   = errors.New("the index is to be built again")
	errCaughtUp = errors.New("caught up")
	// ErrNoRoomForIndex is for a build that filled etcd. What it wrote has been
	// deleted, and etcd takes writes again once it has been mended.
	ErrNoRoomForIndex = errors.New("etcd has no room for the index")
)

// BuildIndex brings the index up to the present, and builds it if it is missing
// or too far behind. Any number of hosts may call it at once. Select works
// without it, so an error that IsFull need stop nothing.
func (c *Catalog) BuildIndex(ctx context.Context) error {
	err := c.catchUp(ctx)
	if !errors.Is(err, errNoMark) && !errors.Is(err, errCompacted) {
		return c.distrustIfFull(ctx, err)
	}
	err = c.rebuild(ctx)
	if !IsFull(err) {
		return err
	}
	// Half an index is of no use, and hosts need the room to start and to delete.
	_, undoErr := c.Txn(ctx, nil, clientv3.OpDelete(markKey), clientv3.OpDelete(indexPrefix, clientv3.WithPrefix()))
	return errors.Join(ErrNoRoomForIndex, err, undoErr)
}

// FollowIndex is BuildIndex, and then indexes what hosts of 0.1.0 write, and
// notes damage, until ctx ends or it fails. One host in a cluster should run it.
func (c *Catalog) FollowIndex(ctx context.Context) error {
	if err := c.BuildIndex(ctx); err != nil {
		return err
	}
	from, err := c.readMark(ctx)
	if err != nil {
		return err
	}
	var reached atomic.Int64
	reached.Store(from)
	both, running := errgroup.WithContext(ctx)
	both.Go(func() error {
		return c.replay(running, from, func(revision int64) error {
			reached.Store(revision)
			return nil
		})
	})
	both.Go(func() error {
		for ticks := time.Tick(markInterval); ; {
			select {
			case <-ticks:
			case <-running.Done():
				return nil
			}
			_, err := c.moveMark(running, reached.Load())
			if err != nil && !IsFull(err) {
				return err
			}
		}
	})
	return c.distrustIfFull(ctx, both.Wait())
}

func (c *Catalog) catchUp(ctx context.Context) error {
	from, err := c.readMark(ctx)
	if err != nil {
		return err
	}
	now, err := c.moveMark(ctx, from)
	if err != nil {
		return err
	}
	err = c.replay(ctx, from, func(revision int64) error {
		if revision >= now {
			return errCaughtUp
		}
		return nil
	})
	if errors.Is(err, errCaughtUp) {
		_, err = c.moveMark(ctx, now)
	}
	return err
}

// replay indexes each write after the revision from, and then calls reached with its revision.
func (c *Catalog) replay(ctx context.Context, from int64, reached func(int64) error) error {
	return watch(ctx, c.Etcd, recordsAndMark, func(resp clientv3.WatchResponse) error {
		for _, event := range resp.Events {
			if err := c.apply(ctx, event); err != nil {
				return err
			}
		}
		if len(resp.Events) == 0 {
			return nil
		}
		return reached(resp.Events[len(resp.Events)-1].Kv.ModRevision)
	}, clientv3.WithPrefix(), clientv3.WithRev(from+1), clientv3.WithPrevKV())
}

func (c *Catalog) apply(ctx context.Context, event *clientv3.Event) error {
	for _, table := range c.tables() {
		if !strings.HasPrefix(string(event.Kv.Key), table.Prefix()) {
			continue
		}
		if event.PrevKv == nil && !event.IsCreate() {
			return errCompacted
		}
		return table.apply(ctx, event)
	}
	return nil
}

func (c *Catalog) rebuild(ctx context.Context) error {
	began, err := c.Txn(ctx, nil, clientv3.OpDelete(markKey))
	if err != nil {
		return err
	}
	for _, table := range c.tables() {
		if err := table.rebuild(ctx); err != nil {
			return err
		}
	}
	var change txn
	change.put(markKey, began.Header.Revision)
	return change.commit(ctx, c.Etcd)
}

// distrustIfFull takes the mark away, which needs no room, if err says that entries may be missing for lack of it.
func (c *Catalog) distrustIfFull(ctx context.Context, err error) error {
	if !IsFull(err) {
		return err
	}
	if _, err := c.Txn(ctx, nil, clientv3.OpDelete(markKey)); err != nil {
		return err
	}
	return err
}

func (c *Catalog) readMark(ctx context.Context) (revision int64, _ error) {
	written, err := load(ctx, c.Etcd, markKey, &revision)
	if written == 0 && err != nil {
		return 0, err
	}
	// A mark that is ahead of its own write was copied from another etcd.
	if err != nil || revision >= written {
		return 0, errNoMark
	}
	return revision, nil
}

// moveMark returns the revision of its write.
func (c *Catalog) moveMark(ctx context.Context, to int64) (int64, error) {
	var change txn
	change.require(clientv3.Compare(clientv3.CreateRevision(markKey), ">", 0), errNoMark)
	change.put(markKey, to)
	return change.commitAt(ctx, c.Etcd)
}
