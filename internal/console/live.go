package console

import (
	"fmt"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// glance is how often a page is told to look for what has no event, such as a log that has grown.
const glance = 5 * time.Second

// live tells a page when to load itself again. It says nothing of what has changed.
func (v *visit) live() error {
	ctx, cancel := v.whileSignedIn()
	defer cancel()
	changed := make(chan struct{}, 1)
	go func() {
		defer cancel()
		// The browser asks again, and is then told what is wrong.
		_ = v.api.FollowEvents(ctx, api.EventFilter{Since: api.SinceNow}, func(api.Event) error {
			select {
			case changed <- struct{}{}:
			default:
			}
			return nil
		})
	}()
	v.w.Header().Set("Content-Type", "text/event-stream")
	for word := "open"; ; {
		fmt.Fprintf(v.w, "retry: 2000\ndata: %s\n\n", word)
		_ = http.NewResponseController(v.w).Flush() // ctx ends if the browser has gone
		select {
		case <-changed:
			word = "event"
		case <-time.After(glance):
			word = "glance"
		case <-ctx.Done():
			return nil
		}
	}
}
