package session

import (
	"context"
	"maps"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Env returns a session's own variables, with their values.
func (m *Manager) Env(ctx context.Context, project, ref string) (api.SessionEnv, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return api.SessionEnv{}, err
	}
	return s.OpenEnv(m.Key, project)
}

// addEnv puts a new session's own variables over those that it has from its checkpoint.
func (m *Manager) addEnv(s *catalog.Session, own map[string]string) error {
	source, err := s.OpenEnv(m.Key, s.Project)
	if err != nil {
		return err
	}
	env := api.SessionEnv{Env: own, Inherited: source.All()}
	if err := env.Validate(); err != nil {
		return err
	}
	s.Environment, err = catalog.SealEnv(m.Key, s.Project, env)
	return err
}

// commandEnv returns the session's variables. Its policy's placeholders go over
// them, so that a rule's credential is used whatever the session was given.
func (m *Manager) commandEnv(ctx context.Context, s *catalog.Session) (map[string]string, error) {
	own, err := s.OpenEnv(m.Key, s.Project)
	if err != nil {
		return nil, err
	}
	placeholders, err := m.Gateway.CommandEnv(ctx, s)
	env := own.All()
	maps.Copy(env, placeholders)
	return env, err
}
