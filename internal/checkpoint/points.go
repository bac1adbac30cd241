package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

const (
	// reportDropped is how many bytes of purged points a host adds up before it tells etcd.
	reportDropped = 4 << 20
	// A collection reads every record, so it is due once both leastDropped and
	// a storeShare-th of the store have been purged.
	leastDropped, storeShare = 64 << 20, 4
	collectPause             = 2 * time.Second
)

// CreatePoint is Create for a recovery point, which was captured at a time.
func (k *Keeper) CreatePoint(ctx context.Context, s *catalog.Session, state snapshot.Captured, at time.Time) (*catalog.Checkpoint, error) {
	record := newRecord(k.Catalog.Checkpoints.NewMeta(s.Project, api.Naming{Name: api.NewName("point-")}), s, state)
	record.Unnamed, record.Automatic, record.CreatedAt = true, true, at.UTC()
	if !at.After(s.RecoveryPointAt) {
		record.CreatedAt = s.RecoveryPointAt.Add(time.Microsecond) // a clock that was set back must not reorder them
	}
	return k.Catalog.CreateCheckpoint(catalog.WithActor(ctx, catalog.ActorRecovery), record, s, catalog.Request{})
}

var errNoPoint = errors.New("it has been made an ordinary checkpoint")

// KeepPoints purges all but the newest of a session's recovery points.
func (k *Keeper) KeepPoints(ctx context.Context, project, sessionID string, keep int) error {
	var points []*catalog.Checkpoint
	for c, err := range k.Catalog.Checkpoints.Select(ctx, catalog.Query{Project: project, SessionID: sessionID, Points: catalog.OnlyPoints, NewestFirst: true}, k.Tasks.PassOver) {
		if err != nil {
			return err
		}
		points = append(points, c)
	}
	// Each epoch has one host, and so one clock.
	slices.SortStableFunc(points, func(a, b *catalog.Checkpoint) int { return cmp.Compare(b.Epoch, a.Epoch) })
	ctx = catalog.WithActor(ctx, catalog.ActorRecovery)
	for _, c := range points[min(keep, len(points)):] {
		err := k.Catalog.Checkpoints.Delete(ctx, project, c.ID, func(latest *catalog.Checkpoint) error {
			if !latest.Automatic {
				return errNoPoint
			}
			return nil
		})
		if err == nil {
			k.dropped.Add(c.StoredBytes)
		} else if !errors.Is(err, errNoPoint) && !api.HasCode(err, api.CodeNotFound) {
			return err
		}
	}
	if k.dropped.Load() < reportDropped {
		return nil
	}
	_, err := k.Catalog.AddDropped(ctx, k.dropped.Swap(0))
	return err
}

// CollectJob collects the store whenever enough recovery points have been purged. The regular
// collection would leave an hour's worth of them.
func (k *Keeper) CollectJob(collect func(context.Context, api.GCRequest) (api.GCReport, error)) jobs.Job {
	due := int64(leastDropped)
	return jobs.OnChange(k.Catalog, catalog.DroppedKey, collectPause, "collect-points", func(ctx context.Context) error {
		dropped, err := k.Catalog.AddDropped(ctx, 0)
		if err != nil || dropped < due {
			return err
		}
		// This comes first, so that a collection which cannot succeed is not tried again at once.
		if _, err := k.Catalog.AddDropped(ctx, -dropped); err != nil {
			return err
		}
		collected, err := collect(ctx, api.GCRequest{})
		if err == nil {
			due = max(leastDropped, collected.StoreBytes/storeShare)
		}
		return err
	})
}
