package api

// StoreStatus says what of the store is under which key.
type StoreStatus struct {
	Encrypted bool `json:"encrypted" doc:"Whether new data is encrypted"`
	// Keys has the oldest first.
	Keys      []DataKey   `json:"keys"`
	Plaintext StoreAmount `json:"plaintext"`
	Unknown   StoreAmount `json:"unknown" doc:"Packs whose footers are damaged, or that were deleted while they were counted"`
	// WrappingKeys are IDs, which reveal nothing.
	WrappingKeys []string `json:"wrapping_keys" doc:"Those that the answering host holds. The first wraps new data keys"`
}

// StoreAmount is some of the store's packs.
type StoreAmount struct {
	Packs int   `json:"packs"`
	Bytes int64 `json:"bytes"`
}

// DataKey is a key that packs are encrypted with, and how much is under it.
type DataKey struct {
	ID        string       `json:"id"`
	State     DataKeyState `json:"state"`
	WrappedBy string       `json:"wrapped_by,omitempty"`
	Packs     int          `json:"packs"`
	Bytes     int64        `json:"bytes"`
	Detail    string       `json:"detail,omitempty" doc:"Why the key is unavailable, and what to do"`
}

// DataKeyState is what a data key is good for.
type DataKeyState string

// The states of a data key. New data goes under the current one.
const (
	DataKeyCurrent     DataKeyState = "current"
	DataKeyOld         DataKeyState = "old"
	DataKeyRetired     DataKeyState = "retired"
	DataKeyUnavailable DataKeyState = "unavailable"
)

// RewriteRequest asks for the store to be encrypted, or its key rotated.
type RewriteRequest struct {
	Wait Duration `json:"wait,omitempty" doc:"How long to wait, each time, for operations that are under way"`
}

// Validate checks the request.
func (r RewriteRequest) Validate() error { return GCRequest{Wait: r.Wait}.Validate() }
