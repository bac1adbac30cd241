package ledger

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Contents count towards a session's quota, but must not be what uses it up: a write
// matters more than the record of what it said. So they are kept in full within the
// first sixteenth of the quota, in brief within the first quarter, and then not at all.
const (
	fullContentShare  = 16
	briefContentShare = 4
	briefContentBytes = 4 << 10
)

// SpareEtcd stops or resumes the keeping of requests. No session's quota bounds
// what all of them keep, and etcd's room is needed for the actions themselves.
func (l *Ledger) SpareEtcd(on bool) { l.sparing.Store(on) }

// contentRoom returns how many bytes of a request to keep. size is that of the whole.
func (e *Execution) contentRoom(ctx context.Context, size int) (int, error) {
	if e.l.sparing.Load() {
		return 0, nil
	}
	e.mu.Lock()
	charged, quota := e.view.used, e.l.cfg.Quota
	e.mu.Unlock()
	// Archiving moves usage from etcd to the store, so it is at most this in each.
	most := Usage{Etcd: charged.Etcd, Store: charged.Etcd + charged.Store}
	if room := roomWithin(quota, most); room == api.MaxRecordedRequestBytes || room > size {
		return room, nil
	}
	used, err := e.credited(ctx, charged)
	return roomWithin(quota, used), err
}

func roomWithin(quota, used Usage) int {
	within := func(share int64) bool {
		return (quota.Etcd == 0 || used.Etcd < quota.Etcd/share) && (quota.Store == 0 || used.Store < quota.Store/share)
	}
	switch {
	case within(fullContentShare):
		return api.MaxRecordedRequestBytes
	case within(briefContentShare):
		return briefContentBytes
	}
	return 0
}
