package session

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// restorable returns a checkpoint that some host can start from. With fromDisk, that is a copy
// without the memory, and without the marks that go with it. A session's record takes both in one
// commit, so no retry, repair or other host can bring the memory back.
func (m *Manager) restorable(ctx context.Context, project, ref string, fromDisk bool) (*catalog.Checkpoint, error) {
	c, err := m.Checkpoints.Restorable(ctx, project, ref)
	stranded := c != nil && api.HasCode(err, api.CodeIncompatible)
	if !fromDisk || err != nil && !stranded {
		return c, err
	}
	disk := *c
	disk.Snapshot = toBoot(c.Snapshot)
	if disk.Marks, err = ledger.WithoutMemory(c.Marks); err != nil {
		return nil, err
	}
	if disk.Snapshot.Workload.Ready == nil {
		// The snapshots of 0.1.0 lack it.
		t, err := m.Catalog.FindTemplate(ctx, project, c.TemplateID)
		if err == nil {
			disk.Snapshot.Workload.Ready = (*snapshot.Ready)(t.Ready)
		} else if !api.HasCode(err, api.CodeNotFound) {
			return nil, err
		}
	}
	return &disk, m.Placer.CanRun(ctx, fmt.Sprintf("checkpoint %q", c.Name), disk.Snapshot)
}

// toBoot returns a snapshot as a crash would leave it. No pool has a VM for that, and it teaches no working set.
func toBoot(s snapshot.Snapshot) snapshot.Snapshot {
	s = diskOnly(s, s.Disk)
	s.WorkingSet, s.WorkingSetIsOwn, s.AwaitReady = store.Image{}, false, true
	return s
}

// syncFiles has a running guest write out its files, so that the next capture's disk can be booted
// without its memory. It comes before the pause, and gives up on a guest that is slow.
func (m *Manager) syncFiles(ctx context.Context, s *catalog.Session) {
	if v := m.vmOf(s.ID); v != nil {
		_ = v.Sync(ctx) // the capture meets the same failure, and explains it
	}
}
