package catalog

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// Ledger is the record of a ledger.
type Ledger struct {
	Meta
	Stored
	Retention          api.Duration `json:"retention"`
	DeletionProtection bool         `json:"deletion_protection"`
}

// View returns what the API shows of the ledger.
func (l *Ledger) View() api.Ledger {
	return api.Ledger{Meta: l.view(), Retention: l.Retention, DeletionProtection: l.DeletionProtection}
}
