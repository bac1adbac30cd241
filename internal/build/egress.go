package build

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// withEgress opens the gateway, under the build policy, for as long as do runs.
// With no policy the guest is refused at once, rather than left to time out.
func (b *build) withEgress(ctx context.Context, e *execution.VM, do func() error) error {
	defer b.Gateway.Forget(b.t.ID)
	port, err := e.Attach(func(tcp net.Listener, dns net.PacketConn, _ *network.Namespace) (execution.Port, error) {
		return b.Gateway.Attach(ctx, gateway.Attachment{
			Session: gateway.BuildSession(&b.t), Build: true, TCP: tcp, DNS: dns, Destination: network.Destination,
		})
	})
	if err != nil {
		return err
	}
	defer port.Close()
	port.Open()
	if err := do(); err != nil {
		return fmt.Errorf("%w%s", err, b.refusals())
	}
	return nil
}

// refusals lists the last requests that the gateway turned away, since few
// programs print the reason that it gave them.
func (b *build) refusals() string {
	const most = 5
	var refused []string
	for cursor := ""; ; {
		page, err := b.Gateway.EgressLog(b.t.ID, cursor)
		for _, entry := range page.Items {
			line := fmt.Sprintf("%q: %s", strings.TrimSpace(entry.Method+" "+entry.Host+entry.Path), entry.Verdict)
			if slices.Contains([]api.RefusalCode{api.RefusedDenied, api.RefusedPrivate, api.RefusedCredential, api.RefusedUnreachable}, api.RefusalCode(entry.Verdict)) &&
				!slices.Contains(refused, line) {
				refused = append(refused[max(0, len(refused)+1-most):], line)
			}
		}
		cursor = page.NextCursor
		if cursor == "" || err != nil {
			break
		}
	}
	if len(refused) == 0 {
		return ""
	}
	advice := "a build reaches only what its policy allows, and has no ledger, so a POST needs a preset, a read route or the mode unrecorded"
	if b.t.BuildPolicyID == "" {
		advice = "a build reaches nothing without a build_policy_id"
	}
	return "\nthe gateway refused:\n  " + strings.Join(refused, "\n  ") + "\n" + advice
}
