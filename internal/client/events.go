package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// followPause is the wait before a stream that has ended is asked for again.
const followPause = 250 * time.Millisecond

func eventQuery(filter api.EventFilter) url.Values {
	query := nonEmpty(map[string]string{"since": filter.Since, "object": filter.Object})
	query["type"] = filter.Types
	if filter.Cluster {
		query.Set("cluster", "true")
	}
	return query
}

// Events returns the events that match, oldest first.
func (c *Client) Events(ctx context.Context, filter api.EventFilter) ([]api.Event, error) {
	return pages[api.Event](ctx, c, eventQuery(filter), 0, "events")
}

// FollowEvents calls each with the events that match, and then with each new one,
// once and in order. It waits out any outage of a hostd that it has reached. It
// returns when ctx ends, each fails, or hostd refuses, as with api.CodeCursorLost.
func (c *Client) FollowEvents(ctx context.Context, filter api.EventFilter, each func(api.Event) error) error {
	for followed := false; ; followed = true {
		err := c.readEvents(ctx, &filter, each)
		if _, broken := errors.AsType[brokenStream](err); err != nil && (!broken || !followed) {
			return err
		}
		select {
		case <-time.After(followPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// brokenStream is a failure to open a stream that may pass.
type brokenStream struct{ error }

func (b brokenStream) Unwrap() error { return b.error }

// readEvents reads one stream to its end, and moves filter.Since along.
func (c *Client) readEvents(ctx context.Context, filter *api.EventFilter, each func(api.Event) error) error {
	req, err := c.newRequest(ctx, &request{method: http.MethodGet, path: []string{"events", "stream"}, query: eventQuery(*filter)})
	if err != nil {
		return err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return brokenStream{c.explain(ctx, err)}
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(resp.Body) // the status will do
		err := c.decode(resp, body, nil)
		if worthRetrying(resp.StatusCode) {
			return brokenStream{err}
		}
		return err
	}
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return c.notHostd("is not a stream of events")
	}
	fields := map[string]string{}
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		// Only a blank line shows that what came before it was not cut short.
		if lines.Text() != "" {
			name, value, _ := strings.Cut(lines.Text(), ": ")
			fields[name] = value
			continue
		}
		if data := fields["data"]; data != "" {
			var e api.Event
			if err := json.Unmarshal([]byte(data), &e); err != nil {
				return c.notHostd("has an event that cannot be read")
			}
			if err := each(e); err != nil {
				return err
			}
		}
		if cursor := fields["id"]; cursor != "" {
			filter.Since = cursor
		}
		clear(fields)
	}
	return nil
}
