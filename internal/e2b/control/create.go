package control

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// minIdle is the least that a sandbox that resumed by itself waits before it pauses again.
const minIdle = 5 * time.Minute

type creation struct {
	TemplateID string            `json:"templateID"`
	Timeout    *seconds          `json:"timeout"`
	Metadata   map[string]string `json:"metadata"`
	EnvVars    map[string]string `json:"envVars"`

	AutoPause       bool  `json:"autoPause"`
	AutoPauseMemory *bool `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`

	Internet *bool `json:"allow_internet_access"`
	Network  struct {
		egress
		Public   *bool  `json:"allowPublicTraffic"`
		HostMask string `json:"maskRequestHost"`
	} `json:"network"`

	// Secure changes nothing, since every sandbox needs its token.
	Secure bool `json:"secure"`
	// MCP is for a program in the template, which the SDK itself starts.
	MCP          json.RawMessage   `json:"mcp"`
	IAM          map[string]any    `json:"iam"`
	VolumeMounts []json.RawMessage `json:"volumeMounts"`
}

func isFalse(b *bool) bool { return b != nil && !*b }

func (in creation) validate() error {
	var v api.Validator
	if in.TemplateID == "" {
		v.Addf("templateID", "is required")
	}
	for key := range api.Sorted(in.Metadata) {
		if sandbox.Reserved(key) {
			v.Addf(api.Key("metadata", key), "keys that begin with e2b/ are Cairn's own: choose another")
		}
	}
	if in.AutoPause && isFalse(in.AutoPauseMemory) {
		v.Addf("autoPauseMemory", "Cairn keeps memory when it pauses at a time-out: leave out keep_memory")
	}
	if in.AutoResume.Enabled && !in.AutoPause {
		v.Addf("autoResume", "goes with pausing at the time-out")
	}
	if len(in.IAM) > 0 {
		v.Addf("iam", "Cairn has no workload identities: give the policy a credential")
	}
	if len(in.VolumeMounts) > 0 {
		v.Addf("volumeMounts", "Cairn has no volumes: put the files in a template or a snapshot")
	}
	return v.Err()
}

// session returns the session that is asked for, but for its source and its policy.
func (in creation) session() api.SessionCreate {
	create := api.SessionCreate{Naming: api.Naming{Labels: map[string]string{}}, Env: in.EnvVars, OnDeadline: api.DeadlineDelete}
	maps.Copy(create.Labels, in.Metadata)
	if isFalse(in.Network.Public) {
		create.Labels[sandbox.LabelPrivate] = "true"
	}
	if in.Network.HostMask != "" {
		create.Labels[sandbox.LabelHostMask] = in.Network.HostMask
	}
	switch {
	case in.AutoResume.Enabled:
		// A session that wakes has no deadline, and would otherwise run for good.
		create.OnDeadline, create.IdleTimeout = api.DeadlinePause, api.Duration(max(in.Timeout.length(), minIdle).String())
	case in.AutoPause:
		create.OnDeadline = api.DeadlineSuspend
	}
	return create
}

func (c call) create() error {
	var in creation
	if err := c.decode(&in); err != nil {
		return err
	}
	closed, err := in.Network.closed(in.Internet)
	if err := cmp.Or(in.validate(), err); err != nil {
		return err
	}
	create := in.session()
	if create.TemplateID, create.CheckpointID, err = c.source(in.TemplateID); err != nil {
		return err
	}
	if create.PolicyID, err = c.policy(closed, in.Metadata, create.CheckpointID != ""); err != nil {
		return err
	}
	made, err := c.start(create, in.Timeout)
	if err != nil {
		return err
	}
	return sandbox.Reply(c.w, http.StatusCreated, made)
}

// source returns the ID of the template that ref names, or else of the checkpoint.
func (c call) source(ref string) (templateID, checkpointID string, _ error) {
	t, err := c.client.Templates.Get(c.ctx, untagged(ref))
	if err == nil {
		return t.ID, "", nil
	} else if !api.HasCode(err, api.CodeNotFound) {
		return "", "", err
	}
	snapshot, err := c.client.Checkpoints.Get(c.ctx, untagged(ref))
	if api.HasCode(err, api.CodeNotFound) || err == nil && !snapshot.DeletedAt.IsZero() {
		return "", "", api.Errorf(api.CodeNotFound, "the project %q has no template or snapshot %.100q: build one with `cairn template create`", c.client.Project(), ref)
	} else if err != nil {
		return "", "", err
	}
	return "", snapshot.ID, nil
}
