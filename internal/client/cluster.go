package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Hosts lists the cluster's hosts.
func (c *Client) Hosts(ctx context.Context) ([]api.Host, error) {
	return list[api.Host](ctx, c, nil, "hosts")
}

// DrainHost stops a host from starting VMs, and moves its sessions to others.
func (c *Client) DrainHost(ctx context.Context, ref string) (*api.Evacuation, error) {
	return post[api.Evacuation](ctx, c, nil, "hosts", ref, "drain")
}

// EnableHost lets a drained host start VMs again.
func (c *Client) EnableHost(ctx context.Context, ref string) (*api.Host, error) {
	return post[api.Host](ctx, c, nil, "hosts", ref, "enable")
}

// DeclareDead gives up a host that is lost, so that its sessions can be recovered.
func (c *Client) DeclareDead(ctx context.Context, ref string) (*api.Evacuation, error) {
	return post[api.Evacuation](ctx, c, nil, "hosts", ref, "declare-dead")
}

// ForgetHost removes a dead host from the list.
func (c *Client) ForgetHost(ctx context.Context, ref string) error {
	return Collection[api.Host, struct{}, struct{}]{client: c, kind: "hosts"}.Delete(ctx, ref)
}

// Quarantine reports whether the ledger refuses all writes.
func (c *Client) Quarantine(ctx context.Context) (*api.Quarantine, error) {
	return get[api.Quarantine](ctx, c, nil, "quarantine")
}

// SetQuarantine imposes or lifts the quarantine.
func (c *Client) SetQuarantine(ctx context.Context, active bool) (*api.Quarantine, error) {
	return fetch[api.Quarantine](ctx, c, &request{method: http.MethodPut, path: []string{"quarantine"}, body: api.QuarantineUpdate{Active: active}})
}

// Backup writes the catalog and the ledger to w, and then calls copyStore, which
// may be nil. Collection is held off meanwhile, and it is an error if that lapses.
func (c *Client) Backup(ctx context.Context, w io.Writer, copyStore func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	hold, err := c.open(ctx, &request{method: http.MethodGet, path: []string{"backup", "hold"}}, "")
	if err != nil {
		return err
	}
	defer hold.Body.Close()
	go func(held io.Reader) {
		_, _ = io.Copy(io.Discard, held) // it ends only with the connection
		cancel(errors.New("the connection to hostd was lost, so collection may have run: make the backup again"))
	}(hold.Body)
	resp, err := c.open(ctx, &request{method: http.MethodGet, path: []string{"backup"}}, "")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(w, resp.Body)
	if err == nil && copyStore != nil {
		err = copyStore(ctx)
	}
	return cmp.Or(context.Cause(ctx), err)
}
