package session

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// WithRunningAgent is WithAgent for one execution on this host. It wakes nothing, and fails if that has ended.
func (m *Manager) WithRunningAgent(ctx context.Context, sessionID, executionID string, call func(context.Context, *guest.Client) error) error {
	v := m.vmOf(sessionID)
	if v == nil || v.ID() != executionID || !v.Activity().Begin() {
		return api.Errorf(api.CodeUnavailable, "it has just paused, stopped or moved: try again")
	}
	defer v.Activity().End()
	return v.WithAgent(ctx, call)
}
