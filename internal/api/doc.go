// Package api holds the wire types and error codes of hostd's HTTP API, and
// the validation that hostd and its clients share.
//
// The API is JSON under /v1. A {ref} in a path is an ID or a name. A request
// acts in the project that its Cairn-Project header names, or else in its
// token's, or else in "default".
//
// Every create takes an Idempotency-Key. Repeating one returns the object that
// the first request made; reusing it for a different request is an error.
//
// Templates and sessions are returned as soon as they are recorded, in a
// passing state. A GET with ?wait=30s returns when the state is no longer a
// passing one, or when that time is up. One that could not be made ends in the
// state "failed", with Error set: its name is free, lists leave it out, and
// the record goes away by itself.
//
// Clients of every release speak these types, so a field is never renamed,
// removed or given a new meaning. Stored records and the guest agent's protocol
// have their own structs, but share the values of strings such as states and codes.
package api

// Headers that the API reads.
const (
	HeaderProject        = "Cairn-Project"
	HeaderIdempotencyKey = "Idempotency-Key"
)

const (
	// DefaultSocket is where hostd listens unless told otherwise.
	DefaultSocket = "/run/cairn/hostd.sock"
	// DefaultProject is the project of a request that names none.
	DefaultProject = "default"
)

// Page is one part of a list. Pass NextCursor as ?cursor= to get the next
// part; it is empty on the last. A page may be empty and still have a cursor.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor,omitempty"`
	// Unreadable has the objects that may belong in the list, but whose records cannot be read.
	Unreadable []Unreadable `json:"unreadable,omitempty"`
}

// Info describes the hostd that answered.
type Info struct {
	Version    string `json:"version"`
	ClusterID  string `json:"cluster_id"`
	HostID     string `json:"host_id"`
	VMM        string `json:"vmm"`
	VMMVersion string `json:"vmm_version"`
	// Emulated is true when guests run without hardware virtualization, which
	// is slower and is not a security boundary.
	Emulated bool `json:"emulated"`
	// Endpoint is where this hostd listens for other machines, if it does.
	// CACert is set if it made its own certificate for that.
	Endpoint string `json:"endpoint,omitempty"`
	CACert   string `json:"ca_cert,omitempty"`
}
