package client

import (
	"context"
	"net/url"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (c *Client) drills() Collection[api.Drill, api.DrillCreate, struct{}] {
	return Collection[api.Drill, api.DrillCreate, struct{}]{client: c, kind: "drills"}
}

// StartDrill starts one drill, however often the request has to be sent.
func (c *Client) StartDrill(ctx context.Context, create api.DrillCreate) (*api.Drill, error) {
	return c.drills().Create(ctx, create)
}

// Drills lists the drills that are running, and the reports not yet deleted.
func (c *Client) Drills(ctx context.Context) ([]api.Drill, error) { return c.drills().List(ctx) }

// WaitDrill waits for a drill to end, and gives progress the report so far about
// once a second. A drill that ends badly is a result, not an error.
func (c *Client) WaitDrill(ctx context.Context, id string, progress func(*api.Drill)) (*api.Drill, error) {
	for {
		// A hostd that is stopping answers at once; do not spin on it.
		pause := time.After(250 * time.Millisecond)
		drill, err := get[api.Drill](ctx, c, url.Values{"wait": {"1s"}}, "drills", id)
		if err != nil || drill.State != api.DrillRunning {
			return drill, err
		}
		progress(drill)
		<-pause
	}
}

// DeleteDrill cancels a drill if it is running, and returns once nothing of it is left.
func (c *Client) DeleteDrill(ctx context.Context, id string) error { return c.drills().Delete(ctx, id) }
