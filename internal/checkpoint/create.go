package checkpoint

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Create records what was captured of a session. The caller holds a pin.
func (k *Keeper) Create(ctx context.Context, meta catalog.Meta, s *catalog.Session, state snapshot.Captured, create api.CheckpointCreate, request catalog.Request) (*catalog.Checkpoint, error) {
	record := newRecord(meta, s, state)
	record.Unnamed = create.Name == "" && create.NamePrefix == ""
	record.Triggers, record.DeletionProtection, record.Care = create.Triggers, create.DeletionProtection, catalog.Care(create.Care)
	record.Warm = create.Warm
	if err := k.Catalog.ListPool(ctx, record); err != nil {
		return nil, err
	}
	return k.Catalog.CreateCheckpoint(ctx, record, s, request)
}

// CreateInTrash is Create for a checkpoint that goes straight to the trash.
func (k *Keeper) CreateInTrash(ctx context.Context, name string, s *catalog.Session, state snapshot.Captured) (*catalog.Checkpoint, error) {
	record := newRecord(k.Catalog.Checkpoints.NewMeta(s.Project, api.Naming{Name: name}), s, state)
	record.DeletedAt = record.CreatedAt
	return k.Catalog.CreateCheckpoint(ctx, record, s, catalog.Request{})
}

func newRecord(meta catalog.Meta, s *catalog.Session, c snapshot.Captured) *catalog.Checkpoint {
	meta.CreatedAt = time.Now().UTC()
	return &catalog.Checkpoint{Snapshot: c.Snapshot, Marks: c.Marks, Epoch: s.Epoch,
		Meta:         meta,
		CapturedFrom: s.ID, ParentID: s.ParentID, TemplateID: s.TemplateID, LedgerID: s.LedgerID, FamilyID: s.FamilyID,
		Digest: c.Snapshot.Digest(), VMM: c.Snapshot.Platform.VMM, DiskOnly: !c.Snapshot.Live(),
		MemoryMiB: int(c.Snapshot.MemoryMiB()), DiskMiB: int(guest.RootBytes(c.Snapshot.Disk.Size) >> 20),
		ChangedBytes: c.ChangedBytes, StoredBytes: c.StoredBytes, PauseMillis: c.Pause.Milliseconds(),
	}
}

// KeepLatest purges all but the newest of a session's unnamed checkpoints, except protected ones.
// The captures of live forks go with their forks, and so must not take the place of any.
func (k *Keeper) KeepLatest(ctx context.Context, s *catalog.Session, keep int) error {
	for c, err := range k.Catalog.Checkpoints.Select(ctx, catalog.Query{Project: s.Project, SessionID: s.ID, Points: catalog.NoPoints, NewestFirst: true}, k.Tasks.PassOver) {
		if err != nil {
			return err
		}
		if !c.Unnamed || !c.DeletedAt.IsZero() || c.Durability != "" {
			continue
		}
		keep--
		if keep >= 0 {
			continue
		}
		if err := k.Delete(ctx, s.Project, c.ID, true); err != nil && !api.HasCode(err, api.CodeProtected) {
			return err
		}
	}
	return nil
}
