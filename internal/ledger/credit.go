package ledger

import (
	"context"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// creditKey holds how many bytes of a session's usage have moved from etcd to the store.
// They are apart from its marks, which its execution is always rewriting.
func creditKey(family, session string) string { return root + "credits/" + family + "/" + session }

// claimBytes is about what r's claim was charged, apart from its key and alias, which stay in etcd.
func (r *record) claimBytes(encodedSize int) int64 {
	const refSize = 72
	names := len(r.ref().key()) + len(idKey(r.Project, r.ID)) + len(unsettledKey(r.Project, r.ID)) + len(headKey(r.FamilyID))
	return int64(4*keyBytes + names + encodedSize + 2*refSize)
}

// credits returns the operations that credit the actions to those of their sessions that remain.
func (m *move) credits(ctx context.Context, actions []*leaving) (ops []clientv3.Op, _ error) {
	freed := map[string]int64{}
	for _, r := range actions {
		if !r.stays {
			freed[r.SessionID] += r.frees
		}
	}
	for sessions := range slices.Chunk(slices.Collect(maps.Keys(freed)), batch/2) {
		var keys []string
		for _, id := range sessions {
			keys = append(keys, marksKey(id), creditKey(m.family.value.ID, id))
		}
		kvs, err := m.l.read(ctx, keys...)
		if err != nil {
			return nil, err
		}
		for i, id := range sessions {
			var before int64
			if err := decode(kvs[2*i+1], &before); err != nil {
				return nil, err
			}
			if kvs[2*i] != nil {
				ops = append(ops, put(keys[2*i+1], before+freed[id]))
			}
		}
	}
	return ops, nil
}

// usage returns the session's, exactly enough to compare with its quota.
func (e *Execution) usage(ctx context.Context) (Usage, error) {
	e.mu.Lock()
	used, quota := e.view.used, e.l.cfg.Quota
	e.mu.Unlock()
	if (quota.Etcd == 0 || used.Etcd < quota.Etcd) && (quota.Store == 0 || used.Etcd+used.Store < quota.Store) {
		return used, nil // it is within both, however much has moved
	}
	return e.credited(ctx, used)
}

// credited returns the session's usage, with what has been archived counted in the store.
func (e *Execution) credited(ctx context.Context, used Usage) (Usage, error) {
	kvs, err := e.l.read(ctx, creditKey(e.session.FamilyID, e.session.ID))
	if err != nil {
		return used, err
	}
	var moved int64
	err = decode(kvs[0], &moved)
	return Usage{Etcd: used.Etcd - moved, Store: used.Store + moved}, err
}
