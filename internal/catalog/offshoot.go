package catalog

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// offshootOf returns the checkpoint of an independent fork, which no family leads to.
func (s *Session) offshootOf() string {
	if s.LedgerMode != api.LedgerIndependent {
		return ""
	}
	return s.CheckpointID
}
