package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// family is the record of a family.
type family struct {
	ID       string `json:"id"`
	Project  string `json:"project"`
	LedgerID string `json:"ledger_id"`
	// Ancestors holds, nearest first, the last action of each family that had
	// begun when an independent fork's checkpoint was taken.
	Ancestors []ref `json:"ancestors,omitempty"`
	// Retention is a copy, since the ledger's own record may be deleted first.
	Retention api.Duration `json:"retention"`
	// UnusedSince is when nothing was first found to need the family.
	UnusedSince time.Time `json:"unused_since,omitzero"`
	archiveNotice
}

// Begin gives a session the marks that belong to the memory it is about to run
// with: a checkpoint's, or none for a new session or one recovered from a crash.
// If the session's family is new and from is another family's, the new one
// takes on the actions that had begun by then.
//
// Call it after committing s.Epoch and before the guest can send. Repeating a
// call changes nothing. A call for an epoch that has passed fails.
func (l *Ledger) Begin(ctx context.Context, s *catalog.Session, from catalog.Marks) error {
	source, err := decodeMarks(from)
	if err != nil {
		return err
	}
	canonical, err := source.encode()
	if err != nil {
		return err
	}
	begun := fmt.Sprintf("%d/%.8x", s.Epoch, sha256.Sum256(canonical))
	for {
		if done, err := l.tryBegin(ctx, s, source, begun); done || err != nil {
			return err
		}
	}
}

func (l *Ledger) tryBegin(ctx context.Context, s *catalog.Session, source marks, begun string) (done bool, err error) {
	keys := []string{l.cfg.Catalog.Sessions.Key(s.Project, s.ID), familyKey(s.FamilyID), marksKey(s.ID)}
	d := deskOf(s)
	keys = append(keys, l.cfg.Catalog.Ledgers.Key(s.Project, s.LedgerID))
	kvs, err := l.read(ctx, append(keys, d.keys()...)...)
	if err != nil {
		return false, err
	}
	var (
		latest catalog.Session
		fam    family
		before sessionMarks
		owner  catalog.Ledger
	)
	d, err = d.parse(kvs[4:])
	if err := errors.Join(err, decode(kvs[0], &latest), decode(kvs[1], &fam), decode(kvs[2], &before), decode(kvs[3], &owner)); err != nil {
		return false, err
	}
	if kvs[0] == nil || latest.Epoch != s.Epoch {
		return false, api.Errorf(api.CodeWrongState, "session %q was deleted or started again meanwhile", s.Name)
	}
	if before.Begun == begun {
		return true, nil
	}

	var ops []clientv3.Op
	if kvs[1] == nil {
		if own := source.of(s.FamilyID); own != nil && own.Head > 0 {
			return false, api.Errorf(api.CodeDamaged, "the ledger has lost the actions of family %s: fork the checkpoint with ledger mode %q", s.FamilyID, api.LedgerIndependent)
		}
		fam = family{ID: s.FamilyID, Project: s.Project, LedgerID: s.LedgerID, Retention: owner.Retention}
		for _, f := range source {
			if f.Head > 0 {
				fam.Ancestors = append(fam.Ancestors, ref{f.Family, f.Head})
			}
		}
		ops = append(ops, put(familyKey(fam.ID), fam))
	}
	next := sessionMarks{Begun: begun, Marks: fam.adopt(source), Used: before.Used}

	var when []clientv3.Cmp
	for i, key := range keys[:3] {
		when = append(when, unchanged(key, kvs[i].GetModRevision()))
	}
	if d.Last > 0 || source.source().Last > 0 {
		err := l.beginOutbox(ctx, d, source, next, when, ops)
		if errors.Is(err, errAgain) {
			return false, nil
		}
		return err == nil, err
	}
	resp, err := l.txn(ctx, when, append(ops, put(marksKey(s.ID), next)))
	return err == nil && resp.Succeeded, err
}

// adopt fits a checkpoint's marks to this family's line. An ancestor's head
// comes from the family, so a rollback past the fork misses what lay between.
func (f *family) adopt(source marks) marks {
	var m marks
	for _, line := range append([]ref{{Family: f.ID}}, f.Ancestors...) {
		var known familyMarks
		if found := source.of(line.Family); found != nil {
			known = *found
		}
		known.Family, known.Head, known.Outbox, known.Seen = line.Family, line.Seq, nil, slices.Clone(known.Seen)
		m = append(m, &known)
	}
	return m
}

// Forget drops a deleted session's marks and holds, and withdraws its proposals. Its actions stay.
func (l *Ledger) Forget(ctx context.Context, s *catalog.Session) error {
	_, err := l.txn(ctx, nil, []clientv3.Op{
		clientv3.OpDelete(marksKey(s.ID)), clientv3.OpDelete(holdsKey(s.Project, s.ID)), clientv3.OpDelete(creditKey(s.FamilyID, s.ID)),
		clientv3.OpDelete(awaitedKey(s.Project, s.ID)),
	})
	if err != nil {
		return err
	}
	return l.closeDesk(ctx, s)
}
