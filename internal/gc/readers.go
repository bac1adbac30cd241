package gc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const readersPrefix = "store-readers/"

// A reader is what one start of a host can decrypt. Release 0.1.0 writes none.
type reader struct {
	StartedAt time.Time `json:"started_at"`
	// WrappingKeys has the IDs of those that both hostd and its pager hold.
	WrappingKeys []string `json:"wrapping_keys"`
}

// Announce records which wrapping keys this host can use, given those that its pager holds.
func (c *Collector) Announce(ctx context.Context, self api.Host, pagerKeys []string) error {
	shared := slices.DeleteFunc(c.Store.WrappingKeys(), func(id string) bool { return !slices.Contains(pagerKeys, id) })
	return c.Catalog.Save(ctx, readersPrefix+self.ID, reader{self.StartedAt, shared})
}

// allCanRead fails unless every host could use a data key that this one made.
// One that is down counts, since its pager may be running.
func (c *Collector) allCanRead(ctx context.Context) error {
	hosts, err := c.Hosts(ctx)
	if err != nil {
		return err
	}
	wrapper := c.Store.WrappingKeys()[0]
	for _, host := range hosts {
		if host.State == api.HostDead {
			continue
		}
		var r reader
		if _, err := c.Catalog.Load(ctx, readersPrefix+host.ID, &r); err != nil {
			return err
		}
		var fault string
		switch {
		case !r.StartedAt.Equal(host.StartedAt):
			fault = fmt.Sprintf("runs Cairn %s, and has not said that it can read an encrypted store: upgrade it, or let it finish starting", host.Version)
		case len(r.WrappingKeys) == 0:
			fault = "has a pager from an earlier release, which cannot read an encrypted store: run `hostd shutdown` there, and start hostd again"
		case !slices.Contains(r.WrappingKeys, wrapper):
			fault = fmt.Sprintf("lacks wrapping key %s: restart it with that key's file as a --store-key", wrapper)
		default:
			continue
		}
		if !host.Up {
			fault += ". It is down: if it is gone for good, run `cairn host declare-dead`"
		}
		return api.Errorf(api.CodeWrongState, "host %q %s", host.Name, fault)
	}
	return nil
}
