package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A staged session's record has this format, which differs in nothing else. A host
// of 0.1.0 refuses it, and would otherwise run the session as if it were direct.
const stagedFormat = 2

// Staged reports whether the session's writes are kept as proposals.
func (s *Session) Staged() bool { return s.Writes == api.WritesStaged }

// SetWrites changes that, by some other way than a promotion.
func (s *Session) SetWrites(writes api.Writes) {
	s.Writes, s.Promoted = "", false
	if writes == api.WritesStaged {
		s.Writes = writes
	}
}

// formatFor gives a record's envelope the format that the record needs.
func formatFor(record any, encoded []byte) []byte {
	if s, ok := record.(*Session); (!ok || !s.Staged() && !s.Automatic()) && !unstored(record) {
		return encoded
	}
	return append(fmt.Appendf(nil, `{"format":%d,"data":`, stagedFormat), encoded[len(envelopeHead):]...)
}

func (e envelope) isStagedSession(key []byte) bool {
	return e.Format == stagedFormat && bytes.HasPrefix(key, []byte(kindSession.prefix())) && bytes.Contains(e.Data, []byte(`"writes":"staged"`))
}

// ErrCondition is for a change whose caller's condition did not hold.
var ErrCondition = errors.New("something that the change rested on has changed")

// Promote makes a staged session write directly, together with also, if when holds.
func (c *Catalog) Promote(ctx context.Context, s *Session, when []clientv3.Cmp, also []clientv3.Op) error {
	_, err := c.Sessions.update(ctx, s.Project, s.ID, txn{conditions: when, ops: also}, func(latest *Session, _ SaveFunc) error {
		if latest.Epoch != s.Epoch || !latest.Staged() {
			return ErrCondition
		}
		latest.Writes, latest.Promoted = "", true
		return nil
	})
	return err
}
