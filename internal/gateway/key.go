package gateway

import "github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"

// Key returns the cluster key, which also seals the variables that go with CommandEnv's.
func (g *Gateway) Key() *keyring.Key { return g.cfg.Key }
