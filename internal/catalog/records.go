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
)

// use is a reference that keeps its target from being deleted.
type use struct {
	kind kind
	id   string
}

// Stored is what etcd knows about a record.
type Stored struct {
	// ModRevision is the revision at which the record last changed.
	ModRevision int64 `json:"-"`
}

func (s *Stored) stored() *Stored { return s }
func (*Stored) uses() []use       { return nil }

// Marks says which of its family's actions a guest knows about. Only the
// ledger reads it. Nil is a guest that knows of none.
type Marks = json.RawMessage
