package api

// Unreadable is an object whose record is damaged, or is from a newer release.
type Unreadable struct {
	Kind  string `json:"kind"`
	ID    string `json:"id"`
	Cause string `json:"cause"`
}
