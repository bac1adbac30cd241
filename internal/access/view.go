package access

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// View returns what the API tells a caller of itself.
func (c Caller) View() api.Caller {
	return api.Caller{Project: c.Project, Role: c.role, SessionID: c.sessionID}
}
