package api

const (
	// DefaultLedger is the name of the ledger that every project has.
	DefaultLedger = "default"
	// DefaultRetention is how long records outlast their family.
	DefaultRetention Duration = "90d"
)

// Ledger holds the actions of families of sessions. It never rewinds.
type Ledger struct {
	Meta
	Retention          Duration `json:"retention"`
	DeletionProtection bool     `json:"deletion_protection"`
}

// LedgerCreate makes a ledger.
type LedgerCreate struct {
	Naming
	Retention          Duration `json:"retention,omitempty"`
	DeletionProtection bool     `json:"deletion_protection,omitempty"`
}

// LedgerUpdate changes a ledger.
type LedgerUpdate struct {
	MetaUpdate
	Retention          *Duration `json:"retention,omitempty"`
	DeletionProtection *bool     `json:"deletion_protection,omitempty"`
}

// Validate checks the request.
func (c LedgerCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	v.Nest("retention", c.Retention.Validate())
	return v.Err()
}

// Validate checks the fields that are set.
func (u LedgerUpdate) Validate() error {
	var v Validator
	v.Nest("", u.MetaUpdate.Validate())
	v.Nest("retention", deref(u.Retention).Validate())
	return v.Err()
}
