package gate

import (
	"context"
	"net"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// Dial is Host.Dial for a guest's own traffic, which passes its execution's fence.
func (t *Grant) Dial(ctx context.Context, rule *policy.Rule, host string, port uint16) (net.Conn, error) {
	return t.fence.Dial(func() (net.Conn, error) { return t.host.Dial(ctx, rule, host, port) })
}
