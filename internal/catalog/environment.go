package catalog

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Environment is a session's variables. People put keys there, so the values are sealed.
type Environment struct {
	EnvNames []string `json:"env_names,omitempty"`
	// SealedEnv is a plainEnv. Its context is the project, so that a checkpoint can copy it.
	SealedEnv []byte `json:"sealed_env,omitempty"`
}

type plainEnv struct {
	Env       map[string]string `json:"env,omitempty"`
	Inherited map[string]string `json:"inherited,omitempty"`
}

func envContext(project string) string { return "environment in " + project }

// SealEnv returns env as it is stored.
func SealEnv(key *keyring.Key, project string, env api.SessionEnv) (Environment, error) {
	names := slices.Sorted(maps.Keys(env.All()))
	if len(names) == 0 {
		return Environment{}, nil
	}
	plain, err := json.Marshal(plainEnv(env))
	return Environment{EnvNames: names, SealedEnv: key.Seal(envContext(project), plain)}, err
}

// OpenEnv reverses SealEnv.
func (e Environment) OpenEnv(key *keyring.Key, project string) (api.SessionEnv, error) {
	if e.SealedEnv == nil {
		return api.SessionEnv{}, nil
	}
	var env plainEnv
	plain, err := key.Open(envContext(project), e.SealedEnv)
	if err == nil {
		err = json.Unmarshal(plain, &env)
	}
	if err != nil {
		return api.SessionEnv{}, api.Errorf(api.CodeDamaged, "the session's stored environment cannot be read: %v", err)
	}
	return api.SessionEnv(env), nil
}
