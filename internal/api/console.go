package api

import "time"

// ConsolePath is where hostd serves the console.
const ConsolePath = "/console/"

// ConsoleLink signs one browser in to the console, with the rights of whoever asked for it.
type ConsoleLink struct {
	URL string `json:"url"`
	// Path is the end of URL, for a caller who knows hostd by another address.
	Path      string    `json:"path"`
	ExpiresAt time.Time `json:"expires_at"`
}

// InboxItem is one thing that waits for a person. It has a Doubt, a Hold, a HoldError, Proposals or Unreadable.
type InboxItem struct {
	Since     time.Time `json:"since"`
	SessionID string    `json:"session_id"`
	// SessionName is empty once the session has been deleted.
	SessionName string  `json:"session_name,omitempty"`
	Staged      bool    `json:"staged,omitempty"`
	Doubt       *Action `json:"doubt,omitempty"`
	Hold        *Hold   `json:"hold,omitempty"`
	// HoldError says why a session's holds cannot be read.
	HoldError string `json:"hold_error,omitempty"`
	// Unreadable says why a doubt, or a session's proposals, cannot be read. A doubt then has no session or time.
	Unreadable string `json:"unreadable,omitempty"`
	// Proposals has the first few of the session's that are pending, and Pending counts them all.
	Proposals []Proposal `json:"proposals,omitempty"`
	Pending   int        `json:"pending,omitempty"`
}

// Pool is the VMs that wait for one template or checkpoint.
type Pool struct {
	Kind      string `json:"kind" enum:"template,checkpoint"`
	ID        string `json:"id"`
	Name      string `json:"name"`
	Warm      int    `json:"warm"`
	WarmReady int    `json:"warm_ready"`
}

// Storage is what can be said of etcd and the store without reading either through.
type Storage struct {
	EtcdBytes int64 `json:"etcd_bytes"`
	// StoreBytes is what the latest collection left, which ended at CollectedAt.
	StoreBytes  int64     `json:"store_bytes"`
	CollectedAt time.Time `json:"collected_at,omitzero"`
	// ScrubbedAt is when the latest whole scrub began.
	ScrubbedAt time.Time `json:"scrubbed_at,omitzero"`
	// DamagedAt is when damage was last found in the store. It may have been repaired since.
	DamagedAt time.Time `json:"damaged_at,omitzero"`
}
