package catalog

import (
	"encoding/json"
)

type kind struct{ name, idPrefix string }

var (
	kindTemplate   = kind{"template", "tpl"}
	kindSession    = kind{"session", "ses"}
	kindCheckpoint = kind{"checkpoint", "ckp"}
	kindPolicy     = kind{"policy", "pol"}
	kindSecret     = kind{"secret", "sec"}
	kindLedger     = kind{"ledger", "led"}
	kindToken      = kind{"token", "tok"}
	kindDrill      = kind{"drill", "drl"}
	kindWebhook    = kind{"webhook", "whk"}
)

// use is a reference that keeps its target from being deleted.
type use struct {
	kind kind
	id   string
}

// Stored is what the catalog itself knows about a record.
type Stored struct {
	// ModRevision is the revision at which the record last changed.
	ModRevision int64 `json:"-"`
	// BegunBy is who put it in a passing state. The event that ends that is theirs, on whichever host.
	BegunBy string `json:"begun_by,omitempty"`
}

func (s *Stored) stored() *Stored { return s }
func (*Stored) uses() []use       { return nil }

// Marks says which of its family's actions a guest knows about. Only the
// ledger reads it. Nil is a guest that knows of none.
type Marks = json.RawMessage
