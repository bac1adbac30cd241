package webhook

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

// listPause bounds how often deliveries, which change webhooks' records, have them listed.
const listPause = 500 * time.Millisecond

// Pace is the wait after a first failure, which doubles up to the most.
type Pace struct{ First, Most time.Duration }

// DefaultPace is hostd's.
var DefaultPace = Pace{First: time.Second, Most: 5 * time.Minute}

// Sender delivers for the whole cluster.
type Sender struct {
	Objects
	Dialer *upstream.Dialer
	Pace   Pace
	Log    *slog.Logger
}

// Job gives each webhook a courier of its own, so that none waits for another.
func (s Sender) Job() jobs.Job {
	const name = "webhooks"
	return jobs.Job{Name: name, Do: func(ctx context.Context) (time.Duration, error) {
		client := newClient(s.Dialer)
		defer client.CloseIdleConnections()
		var (
			couriers sync.WaitGroup
			served   sync.Map
		)
		defer couriers.Wait()
		hire := func(ctx context.Context) error {
			for w, err := range s.Catalog.Webhooks.Readable(ctx, "", func(string, error) {}) {
				if err != nil {
					return err
				}
				_, known := served.LoadOrStore(w.ID, true)
				if known {
					continue
				}
				couriers.Go(func() {
					defer served.Delete(w.ID)
					(&courier{Sender: s, client: client, project: w.Project, id: w.ID}).run(ctx)
				})
			}
			return nil
		}
		jobs.OnChange(s.Catalog, s.Catalog.Webhooks.Prefix(), listPause, name, hire).Repeat(ctx, s.Log)
		return 0, nil
	}}
}
