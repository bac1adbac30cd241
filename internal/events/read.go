package events

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// A Query selects events of one log.
type Query struct {
	Project string
	// Since is as in api.EventFilter. Empty is the oldest event that is kept.
	Since string
	Types []string
	// Objects has IDs and names, any of which will do.
	Objects []string
	// Tokens includes the events about tokens.
	Tokens bool
	Limit  int
}

// Matches reports whether the query selects an event of its log.
func (q Query) Matches(e api.Event) bool {
	about := func(ref string) bool { return ref == e.ObjectID || ref == e.ObjectName || ref == e.SessionID }
	return api.MatchesEvent(q.Types, e.Type) && (q.Tokens || !api.IsTokenEvent(e.Type)) && (len(q.Objects) == 0 || slices.ContainsFunc(q.Objects, about))
}

// A Run is consecutive events of a log.
type Run struct {
	Events []api.Event
	// After is the number of the event before them. It is more than was asked for if those between have been trimmed.
	After int64

	head head
}

// Read returns up to limit of the events that follow a number.
func (l Log) Read(ctx context.Context, project string, after int64, limit int) (Run, error) {
	for {
		resp, err := l.Catalog.Txn(ctx, nil, clientv3.OpGet(HeadKey(project)),
			clientv3.OpGet(eventKey(project, after+1), clientv3.WithRange(eventKey(project, after+1+int64(limit)))))
		if err != nil {
			return Run{}, err
		}
		h, err := parseHead(append(resp.Responses[0].GetResponseRange().GetKvs(), nil)[0])
		run := Run{After: after, head: h}
		for i, kv := range resp.Responses[1].GetResponseRange().GetKvs() {
			if number := after + 1 + int64(i); numberOf(kv) == number {
				run.Events = append(run.Events, parseEvent(kv).View(h.cursor(number)))
			}
		}
		if err != nil || len(run.Events) > 0 || after >= h.Last {
			return run, err
		}
		after, err = l.trimmed(ctx, project, h, after)
		if err != nil {
			return Run{}, err
		}
	}
}

func numberOf(kv *mvccpb.KeyValue) int64 {
	number, _ := strconv.ParseInt(string(kv.Key[len(kv.Key)-16:]), 16, 64) // a stray key is then before every event
	return number
}

// trimmed returns the number before the first event that is kept after another.
func (l Log) trimmed(ctx context.Context, project string, h head, after int64) (int64, error) {
	kvs, err := l.getRange(ctx, eventKey(project, after+1), clientv3.WithRange(eventKey(project, h.Last+1)), clientv3.WithLimit(1), clientv3.WithKeysOnly())
	if err != nil || len(kvs) == 0 {
		return h.Last, err
	}
	return max(after+1, numberOf(kvs[0])) - 1, nil
}

// lastBefore returns the number of the last event that is from before a time, or has been trimmed.
func (l Log) lastBefore(ctx context.Context, project string, h head, at time.Time) (int64, error) {
	low, high := int64(0), h.Last
	for low < high {
		middle := high - (high-low)/2
		kvs, err := l.getRange(ctx, eventKey(project, middle))
		if err != nil {
			return 0, err
		}
		if len(kvs) == 0 || parseEvent(kvs[0]).At.Before(at) {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return low, nil
}

// start returns the number that since stands for, and whether it is a cursor, which must skip nothing.
func (l Log) start(ctx context.Context, project, since string) (after int64, isCursor bool, _ error) {
	h, err := l.head(ctx, project)
	if err != nil || since == "" {
		return 0, false, err
	}
	if since == api.SinceNow {
		return h.Last, false, nil
	}
	if at, err := time.Parse(time.RFC3339, since); err == nil {
		after, err = l.lastBefore(ctx, project, h, at)
		return after, false, err
	}
	after, err = h.number(since)
	return after, true, err
}

// Page looks at a bounded number of events, so one may be empty and not be the last.
// It has only those that Order has reached.
func (l Log) Page(ctx context.Context, q Query) (api.EventPage, error) {
	page := api.EventPage{Items: []api.Event{}}
	after, isCursor, err := l.start(ctx, q.Project, q.Since)
	if err != nil {
		return page, err
	}
	run, err := l.Read(ctx, q.Project, after, catalog.PageSize)
	if err != nil {
		return page, err
	}
	if isCursor && run.After > after {
		return page, api.Errorf(api.CodeCursorLost, "the log no longer has the %d events after the cursor %s: go on from %s", run.After-after, q.Since, run.head.cursor(run.After))
	}
	reached := run.After
	for _, e := range run.Events {
		if len(page.Items) == cmp.Or(q.Limit, catalog.PageSize) {
			break
		}
		reached++
		if q.Matches(e) {
			page.Items = append(page.Items, e)
		}
	}
	page.Cursor = run.head.cursor(reached)
	if reached < run.head.Last {
		page.NextCursor = page.Cursor
	}
	return page, nil
}

// Latest is Page, with every event that was committed before the call.
func (l Log) Latest(ctx context.Context, q Query) (api.EventPage, error) {
	// What a full etcd has in its logs can still be read, and the rest will follow.
	if err := l.Order(ctx); err != nil && !catalog.IsFull(err) {
		return api.EventPage{}, err
	}
	return l.Page(ctx, q)
}
