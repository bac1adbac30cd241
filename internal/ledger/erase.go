package ledger

import "context"

// Erase removes a ledger's actions at once, whatever their state and retention.
// It is for a ledger whose actions never left the host, and that no session or
// checkpoint still needs.
func (l *Ledger) Erase(ctx context.Context, ledgerID string) error {
	for f, err := range scan[family](ctx, l, familyKey("")) {
		if err == nil && f.value.LedgerID == ledgerID {
			err = l.purge(ctx, f.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
