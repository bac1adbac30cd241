package vmm

// A machine that waits in a pool counts against the host's limits, but only for
// others that would wait. One that is to serve a session takes its room.

func (m *Machine) reserve(spec Spec) error {
	h := m.host
	if spec.GiveWay == nil {
		return h.reserve(m.id, spec.Shape)
	}
	if err := h.checkSpace(); err != nil {
		return err
	}
	h.tenants.mu.Lock()
	defer h.tenants.mu.Unlock()
	err := h.Limits.check(h.wholeLoad(), spec.Shape)
	if err == nil {
		h.tenants.put(m.id, tenant{memoryMiB: spec.Shape.MemoryMiB, giveWay: spec.GiveWay})
	}
	return err
}

// Claim makes a waiting machine one that no longer gives way. It reports false if it already has.
func (m *Machine) Claim() bool {
	tenants := &m.host.tenants
	tenants.mu.Lock()
	defer tenants.mu.Unlock()
	t, found := tenants.byID[m.id]
	if !found || t.evicted {
		return false
	}
	t.giveWay = nil
	tenants.put(m.id, t)
	return true
}

// RoomToWait returns how many more machines of a shape could wait, up to most.
func (h *Host) RoomToWait(shape Shape, most int) (count int) {
	if h.checkSpace() != nil {
		return 0
	}
	h.tenants.mu.Lock()
	defer h.tenants.mu.Unlock()
	for load := h.wholeLoad(); count < most && h.Limits.check(load, shape) == nil; count++ {
		load.VMs++
		load.MemoryMiB += shape.MemoryMiB
	}
	return count
}

func (h *Host) wholeLoad() Load { return h.loadOf(func(t tenant) bool { return !t.evicted }) }

// makeWay evicts waiting machines until one of shape fits. The caller holds the lock.
func (h *Host) makeWay(shape Shape) {
	for id, t := range h.tenants.byID {
		if t.giveWay == nil || t.evicted {
			continue
		}
		if h.Limits.check(h.wholeLoad(), shape) == nil {
			return
		}
		t.evicted = true
		h.tenants.put(id, t)
		t.giveWay()
	}
}
