package webhook

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
)

const (
	// lookAhead is how many events are read to find the next that a webhook wants.
	lookAhead = 32
	// etcdPause is the wait after a failure to read or write the catalog.
	etcdPause = 5 * time.Second
)

// A courier delivers one webhook's events.
type courier struct {
	Sender
	client      *http.Client
	project, id string

	// After a failure, the same attempt is not made again before retryAt. A new URL or key is tried at once.
	failed  attempt
	retryAt time.Time
	backOff time.Duration
}

type attempt struct {
	url            string
	secretRevision int64
}

// run returns when the webhook has been deleted, or ctx ends.
func (c *courier) run(ctx context.Context) {
	changes := c.Catalog.NewBell()
	defer changes.Close()
	for ctx.Err() == nil {
		w, err := c.Catalog.Webhooks.Get(ctx, c.project, c.id)
		if api.HasCode(err, api.CodeNotFound) {
			return
		}
		var next <-chan time.Time
		if err == nil {
			changes.Set(c.Catalog.Webhooks.Key(w.Project, w.ID), c.Catalog.Secrets.Key(w.Project, w.SecretID), events.HeadKey(w.Source()))
			next, err = c.step(ctx, w)
		}
		rung := changes.Rung
		if err != nil && ctx.Err() == nil && !api.HasCode(err, api.CodeNotFound) {
			c.Log.Warn("a webhook's deliveries are held up", "webhook", c.id, "error", err)
			next, rung = time.After(etcdPause), nil
		}
		select {
		case <-next:
		case <-rung:
		case <-ctx.Done():
		}
	}
}

// step delivers one event at most. It returns when to take the next step if nothing
// changes, or nil. A step that moves the webhook on changes its record, and so brings the next.
func (c *courier) step(ctx context.Context, w *catalog.Webhook) (<-chan time.Time, error) {
	run, err := c.log().Read(ctx, w.Source(), w.Passed, lookAhead)
	if err != nil {
		return nil, err
	}
	passed := run.After + int64(len(run.Events))
	wanted := slices.IndexFunc(run.Events, events.Query{Types: w.Events, Tokens: w.ByAdmin}.Matches)
	switch {
	case run.After > w.Passed:
		return c.deliver(ctx, w, overrun(w, run.After), func(w *catalog.Webhook) { w.Missed, w.Passed = w.Missed+run.After-w.Passed, run.After })
	case wanted >= 0:
		return c.deliver(ctx, w, run.Events[wanted], func(w *catalog.Webhook) { w.Passed = run.After + int64(wanted) + 1 })
	case passed > w.Passed:
		return nil, c.note(ctx, w, func(latest *catalog.Webhook) {
			if slices.Equal(latest.Events, w.Events) {
				latest.Passed = passed
			}
		})
	}
	return nil, nil
}

// overrun stands in for the events that were trimmed before they could be sent. It is in no log.
func overrun(w *catalog.Webhook, upTo int64) api.Event {
	return api.Event{
		ID: api.DeriveID("evt", w.ID+strconv.FormatInt(upTo, 10)), Type: "webhook.overrun", At: time.Now().UTC(), Actor: catalog.ActorHostd + ":trim-events",
		Project: w.Project, ObjectID: w.ID, ObjectName: w.Name, Data: map[string]string{"missed": strconv.FormatInt(upTo-w.Passed, 10)},
	}
}

// deliver applies moveOn to the record once the receiver has taken e.
func (c *courier) deliver(ctx context.Context, w *catalog.Webhook, e api.Event, moveOn func(*catalog.Webhook)) (<-chan time.Time, error) {
	secret, err := c.Catalog.Secrets.Get(ctx, w.Project, w.SecretID)
	if err != nil {
		return nil, err
	}
	this := attempt{w.URL, secret.ModRevision}
	if this != c.failed {
		c.backOff = 0
	} else if wait := time.Until(c.retryAt); wait > 0 {
		return time.After(wait), nil
	}
	signer, failure := c.signer(secret)
	if failure == nil {
		failure = post(ctx, c.client, w.URL, signer, e)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	now := time.Now().UTC()
	if failure == nil {
		deliveriesMetric.WithLabelValues("delivered").Inc()
		c.failed = attempt{}
		return nil, c.note(ctx, w, func(w *catalog.Webhook) {
			moveOn(w)
			w.DeliveredAt, w.LastError, w.FailingSince = now, "", time.Time{}
		})
	}
	deliveriesMetric.WithLabelValues("failed").Inc()
	c.backOff = min(max(2*c.backOff, c.Pace.First), c.Pace.Most)
	c.failed, c.retryAt = this, time.Now().Add(c.backOff-rand.N(c.backOff/4))
	if failure.Error() != w.LastError {
		err = c.note(ctx, w, func(w *catalog.Webhook) { w.LastError, w.FailingSince = failure.Error(), cmp.Or(w.FailingSince, now) })
	}
	return time.After(time.Until(c.retryAt)), err
}

func (c *courier) note(ctx context.Context, w *catalog.Webhook, change func(*catalog.Webhook)) error {
	_, err := c.Catalog.Webhooks.Update(ctx, w.Project, w.ID, func(latest *catalog.Webhook) error {
		change(latest)
		return nil
	})
	return err
}
