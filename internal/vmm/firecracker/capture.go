package firecracker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	sdk "github.com/firecracker-microvm/firecracker-go-sdk"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Prepare asks the running VMM for its release, since the binary may have been replaced.
func (c *control) Prepare(ctx context.Context) error {
	info, err := c.api.GetInstanceInfo(ctx)
	if err != nil {
		return explain("describe itself", err)
	}
	c.stages = vmm.CanStage() && info.Payload != nil && snapshot.AtLeast(sdk.StringValue(info.Payload.VmmVersion), firstToKeepDirtyPages)
	return nil
}

func (c *control) Pause(ctx context.Context) error {
	_, err := c.api.PatchVM(ctx, &models.VM{State: new(models.VMStatePaused)})
	return explain("pause", err)
}

func (c *control) Resume(ctx context.Context) error {
	_, err := c.api.PatchVM(ctx, &models.VM{State: new(models.VMStateResumed)})
	return explain("resume", err)
}

// Save allows for Firecracker forgetting which pages were dirty and then failing
// to write them. A note stays in the jail until a snapshot is known to have
// succeeded, and whoever finds it, even after a restart of hostd, writes all of memory.
func (c *control) Save(ctx context.Context) error {
	note := filepath.Join(c.jail.Dir, "diff-unfinished")
	_, err := os.Stat(note)
	trusted := errors.Is(err, fs.ErrNotExist)
	if err := os.WriteFile(note, nil, 0o600); err != nil {
		return err
	}
	if trusted {
		err = c.saveDiff(ctx)
	} else {
		err = c.snapshot(ctx, models.SnapshotCreateParamsSnapshotTypeFull, vmm.FileChanges)
	}
	if err != nil {
		return err
	}
	return os.Remove(note)
}

// saveDiff first tries the jail, which is quicker than the pager, but small.
func (c *control) saveDiff(ctx context.Context) error {
	kind := models.SnapshotCreateParamsSnapshotTypeDiff
	if c.stages {
		err := c.snapshot(ctx, kind, vmm.FileStaged)
		if err == nil {
			return nil
		}
		if !keptDirtyPages(err) {
			kind = models.SnapshotCreateParamsSnapshotTypeFull
		}
		if err := c.jail.Unlink(vmm.FileStaged); err != nil {
			return err
		}
	}
	return c.snapshot(ctx, kind, vmm.FileChanges)
}

// keptDirtyPages recognises the failure of a write of pages, after which
// Firecracker marks all of them as dirty again.
func keptDirtyPages(err error) bool {
	return strings.Contains(err.Error(), "Cannot write memory file:")
}

// firstToKeepDirtyPages is the release that began to do so.
const firstToKeepDirtyPages = "1.8"

func (c *control) snapshot(ctx context.Context, kind, memoryFile string) error {
	_, err := c.api.CreateSnapshot(ctx, &models.SnapshotCreateParams{
		SnapshotType: kind, SnapshotPath: new(vmm.FileState), MemFilePath: &memoryFile,
	}, func(p *operations.CreateSnapshotParams) { p.SetTimeout(callTimeout) })
	return explain("take a snapshot", err)
}
