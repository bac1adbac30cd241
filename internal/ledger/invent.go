package ledger

import (
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// InventActions is for benchmarks of what reads the ledger. It gives a session's family,
// which must be new, count actions in a state. They have no requests or answers.
func (l *Ledger) InventActions(ctx context.Context, s *catalog.Session, count int, state api.ActionState) error {
	ops := []clientv3.Op{put(familyKey(s.FamilyID), family{ID: s.FamilyID, Project: s.Project, LedgerID: s.LedgerID}), put(headKey(s.FamilyID), count)}
	for i := range count {
		now := time.Now().UTC()
		r := &record{Project: s.Project, Seq: uint64(i + 1), summary: summary{
			ID: newActionID(now), State: state, LedgerID: s.LedgerID, FamilyID: s.FamilyID, SessionID: s.ID,
			Method: "POST", Origin: "https://example.com", Path: "/charges", Lane: "example.com", CreatedAt: now,
		}}
		ops = append(append(ops, r.save()...), put(idKey(s.Project, r.ID), r.ref()))
	}
	for part := range slices.Chunk(ops, batch) {
		if _, err := l.txn(ctx, nil, part); err != nil {
			return err
		}
	}
	return nil
}
