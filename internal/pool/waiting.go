package pool

// PIDs returns those of the VMMs that wait on this host for a template or a checkpoint.
func (k *Keeper) PIDs(id string) (pids []int) {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.pools[id]; p != nil {
		for _, w := range p.waiting {
			pids = append(pids, w.PID())
		}
	}
	return pids
}
