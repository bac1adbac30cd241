package base

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// ErrUnknownHost means that the provider's settings depend on something that
// has not been applied yet.
var ErrUnknownHost = errors.New("the provider's settings are not known until apply: apply what they depend on first, with -target, or give a data source depends_on")

// Host is the hostd that a provider talks to. Its zero value is one whose
// settings are unknown. It is safe for concurrent use.
type Host struct {
	client *client.Client

	mu   sync.Mutex
	info *api.Info

	warnOnce sync.Once
}

// NewHost connects to nothing, so that a first plan needs no hostd.
func NewHost(c *client.Client) *Host { return &Host{client: c} }

// Connect returns the client, and the description of the hostd behind it.
func (h *Host) Connect(ctx context.Context) (*client.Client, *api.Info, error) {
	if h == nil || h.client == nil {
		return nil, nil, ErrUnknownHost
	}
	h.mu.Lock()
	info := h.info
	h.mu.Unlock()
	if info != nil {
		return h.client, info, nil
	}
	// Asked without the lock, so that each caller keeps its own time-out.
	info, err := h.client.Info(ctx)
	if err != nil {
		return nil, nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.info = info
	return h.client, info, nil
}

func (h *Host) warnOfEmulation(info *api.Info, diags *diag.Diagnostics) {
	if !info.Emulated {
		return
	}
	h.warnOnce.Do(func() {
		diags.AddWarning("Guests run under emulation", fmt.Sprintf(
			"hostd at %s runs guests on %s without hardware virtualization. That is slower, and it is not a security boundary. "+
				"Run code that you do not trust on a host with KVM; `hostd doctor` says what this one lacks.", h.client.Endpoint(), info.VMM))
	})
}

// originKey names the entry in a resource's private state that holds its origin.
const originKey = "origin"

// origin is where an object lives. Only there does "not found" mean deleted.
type origin struct {
	ClusterID string `json:"cluster_id"`
	Project   string `json:"project"`
}

// private is the framework's private state, whose type is internal.
type private interface {
	GetKey(ctx context.Context, key string) ([]byte, diag.Diagnostics)
	SetKey(ctx context.Context, key string, value []byte) diag.Diagnostics
}

// bind records o in state, or checks it against what is recorded. It reports
// whether the record is new.
func (o origin) bind(ctx context.Context, state private) (isNew bool, err error) {
	stored, diags := state.GetKey(ctx, originKey)
	if len(stored) == 0 && !diags.HasError() {
		if stored, err = json.Marshal(o); err != nil {
			return false, err
		}
		return true, asError(state.SetKey(ctx, originKey, stored))
	}
	var recorded origin
	if err := errors.Join(asError(diags), json.Unmarshal(stored, &recorded)); err != nil {
		return false, fmt.Errorf("reading private state: %w", err)
	}
	if recorded != o {
		return false, fmt.Errorf("it is in project %q of cluster %s, and the provider now points at project %q of cluster %s: "+
			"correct the provider's endpoint and project, or, if that cluster is gone for good, forget the object with `terraform state rm`",
			recorded.Project, recorded.ClusterID, o.Project, o.ClusterID)
	}
	return false, nil
}
