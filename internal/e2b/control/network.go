package control

import (
	"encoding/json"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// policyKey is the metadata that names a sandbox's policy.
const policyKey = "cairn.policy"

// egress is E2B's rules for what a sandbox may reach.
type egress struct {
	AllowOut []string                   `json:"allowOut"`
	DenyOut  []string                   `json:"denyOut"`
	Rules    map[string]json.RawMessage `json:"rules"`
	Proxy    map[string]json.RawMessage `json:"egressProxy"`
}

// closed reports whether nothing is to be reached. It refuses every finer rule, which only a policy can give.
func (e egress) closed(internet *bool) (bool, error) {
	closed := isFalse(internet) || slices.Contains(e.DenyOut, "0.0.0.0/0")
	if len(e.AllowOut)+len(e.Rules)+len(e.Proxy) > 0 || len(e.DenyOut) > 0 && !closed {
		return false, api.Errorf(api.CodeInvalid, "network: Cairn's policies say what a sandbox may reach, and E2B's options can only deny everything: "+
			"make a policy, and name it in the metadata %q", policyKey)
	}
	return closed, nil
}

// policy returns the policy that a sandbox should have. It is nil for one that should have its source's.
func (c call) policy(closed bool, metadata map[string]string, fork bool) (*string, error) {
	named, ok := metadata[policyKey]
	switch {
	case closed:
		return new(""), nil
	case ok:
		return &named, nil
	case fork:
		return nil, nil
	}
	project, err := c.client.Usage(c.ctx)
	if err != nil {
		return nil, err
	}
	return &project.DefaultPolicyID, nil
}

func (c call) setNetwork() error {
	var in struct {
		egress
		Internet *bool `json:"allow_internet_access"`
	}
	s, err := c.find(&in)
	if err != nil {
		return err
	}
	closed, err := in.closed(in.Internet)
	if err != nil {
		return err
	}
	policy, err := c.policy(closed, sandbox.Metadata(s), s.CheckpointID != "")
	if err != nil {
		return err
	}
	_, err = c.client.Sessions.Update(c.ctx, s.ID, api.SessionUpdate{PolicyID: policy, InheritPolicy: policy == nil})
	return c.done(err)
}
