package execution

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// storedSet is a working set as the store has it.
type storedSet struct {
	Format int            `json:"format"`
	Data   vmm.WorkingSet `json:"data"`
}

const setFormat = 1

// workingSet returns what to prefetch. A restore works without it.
func (h *Host) workingSet(ctx context.Context, s snapshot.Snapshot) vmm.WorkingSet {
	if s.WorkingSet.Size == 0 {
		return vmm.WorkingSet{}
	}
	var set storedSet
	data, err := h.Machines.Store.ReadAll(store.WithoutSearch(ctx), s.WorkingSet)
	if err == nil {
		err = json.Unmarshal(data, &set)
	}
	h.Tasks.Report("read a working set", s.Digest(), err)
	if err != nil || set.Format != setFormat {
		return vmm.WorkingSet{}
	}
	return set.Data
}

// LearnWorkingSet implements Execution.
func (v *VM) LearnWorkingSet() (store.Image, error) {
	// The caller holds a pin, which a pager that hangs must not prolong.
	asking, cancel := context.WithTimeout(v.ctx, vmm.HangTimeout/2)
	defer cancel()
	memory, disk, err := v.machine.Stats(asking)
	if err != nil {
		return store.Image{}, err
	}
	data, err := json.Marshal(storedSet{setFormat, vmm.WorkingSet{Memory: memory.Touched, Disk: disk.Touched}})
	if err != nil {
		return store.Image{}, err
	}
	set, err := v.host.Machines.Store.Put(v.ctx, bytes.NewReader(data))
	if err == nil {
		v.learned.Store(&set)
	}
	return set, err
}
