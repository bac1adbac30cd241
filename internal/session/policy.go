package session

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// choosePolicy gives s the policy that ref names, or its source's if inherit
// is set. With neither it changes nothing.
func (m *Manager) choosePolicy(ctx context.Context, s *catalog.Session, ref *string, inherit bool) error {
	if inherit {
		if s.SourceID == "" {
			return api.Errorf(api.CodeInvalid, "session %q is not a fork, so it has no policy to inherit", s.Name)
		}
		latest, err := m.latestPolicy(ctx, s.Project, s.SourceID)
		if err != nil {
			return err
		}
		ref = &latest
	}
	if ref == nil {
		return nil
	}
	s.PolicyID, s.PolicyInherited = "", inherit
	if *ref == "" {
		return nil
	}
	policy, err := m.Catalog.Policies.Get(ctx, s.Project, *ref)
	if err == nil {
		s.PolicyID = policy.ID
	}
	if inherit && api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

// lastPolicyKey holds the policy that a session had when it was deleted. A
// checkpoint's own copy could predate a tightening.
func lastPolicyKey(project, sessionID string) string {
	return LastPolicyPrefix + project + "/" + sessionID
}

func (m *Manager) latestPolicy(ctx context.Context, project, sessionID string) (policyID string, err error) {
	source, err := m.Catalog.Sessions.Get(ctx, project, sessionID)
	if api.HasCode(err, api.CodeNotFound) {
		_, err = m.Catalog.Load(ctx, lastPolicyKey(project, sessionID), &policyID)
		return policyID, err
	}
	if err != nil {
		return "", err
	}
	return source.PolicyID, nil
}
