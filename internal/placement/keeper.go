package placement

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Keeper returns another host that can read the record of a session at rest: preferred, if that can. It need have no room.
func (p *Placer) Keeper(ctx context.Context, in Inquiry, preferred string) (hostID string, _ error) {
	if !in.Automatic {
		return preferred, nil
	}
	hosts, err := p.OtherActiveHosts(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(hosts, func(h api.Host) bool { return h.ID == preferred }); i > 0 {
		hosts[0], hosts[i] = hosts[i], hosts[0]
	}
	for _, host := range hosts {
		if p.ask(ctx, host, in).Fences {
			return host.ID, nil
		}
	}
	return "", api.Errorf(api.CodeIncompatible, "no other host that answers is new enough for the automatic recovery of %s: upgrade one, or make its recovery manual", in.What)
}
