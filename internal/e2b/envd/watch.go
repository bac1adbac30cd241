package envd

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	watchWait      = 20 * time.Second
	unwatchTimeout = 10 * time.Second
)

type watchRequest struct {
	pathRequest
	Recursive    bool `json:"recursive"`
	IncludeEntry bool `json:"includeEntry"`
}

type fileEvent struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Entry *entry `json:"entry,omitempty"`
}

// watchMessage has one of its members.
type watchMessage struct {
	Start     *empty     `json:"start,omitempty"`
	Event     *fileEvent `json:"filesystem,omitempty"`
	KeepAlive *empty     `json:"keepalive,omitempty"`
}

func toEvent(e api.FileEvent) *fileEvent {
	return &fileEvent{Name: e.Name, Type: "EVENT_TYPE_" + strings.ToUpper(string(e.Type)), Entry: toEntry(e.Entry)}
}

func lostEvents() error {
	return rpcErrorf(connect.CodeDataLoss, "the watch missed some changes: list the directory again")
}

func (g guest) beginWatch(ctx context.Context, in *watchRequest) (*api.Watch, error) {
	return g.files.Watch(ctx, api.WatchCreate{FileRef: g.ref(in.Path), Recursive: in.Recursive, Entries: in.IncludeEntry})
}

func (g guest) watch(ctx context.Context, in *watchRequest, out *connect.ServerStream[watchMessage]) error {
	watch, err := g.beginWatch(ctx, in)
	if err != nil {
		return err
	}
	err = g.relayEvents(ctx, watch.ID, out)
	// Ending the watch would wake a sandbox that has just paused.
	if !api.HasCode(err, api.CodeWrongState) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unwatchTimeout)
		defer cancel()
		_ = g.files.Unwatch(ctx, watch.ID) // the guest drops unread watches when it needs room
	}
	return err
}

func (g guest) relayEvents(ctx context.Context, watchID string, out *connect.ServerStream[watchMessage]) error {
	messages := []watchMessage{{Start: &empty{}}}
	for offset := int64(0); ; {
		for _, message := range messages {
			if err := out.Send(&message); err != nil {
				return err
			}
		}
		page, err := g.files.Events(ctx, watchID, offset, watchWait)
		if err != nil {
			return err
		} else if page.Lost {
			return lostEvents()
		}
		messages, offset = nil, page.NextOffset
		for _, e := range page.Events {
			messages = append(messages, watchMessage{Event: toEvent(e)})
		}
		if len(messages) == 0 {
			messages = []watchMessage{{KeepAlive: &empty{}}}
		}
	}
}

type watcher struct {
	ID string `json:"watcherId"`
}

// bookmark is the file that says how far a watcher has been read, since the SDK does not.
// In the guest, any host finds it, and it is paused and forked along with the watch.
func (w watcher) bookmark() (api.FileRef, error) {
	if !api.IsID(w.ID) {
		return api.FileRef{}, api.Errorf(api.CodeWatchNotFound, "the sandbox has no watcher %.40q", w.ID)
	}
	return api.FileRef{Path: "/run/cairn-e2b/" + w.ID, User: "0"}, nil
}

func (g guest) createWatcher(ctx context.Context, in *watchRequest) (watcher, error) {
	watch, err := g.beginWatch(ctx, in)
	if err != nil {
		return watcher{}, err
	}
	return watcher{watch.ID}, nil
}

type eventList struct {
	Events []*fileEvent `json:"events,omitempty"`
}

func (g guest) pollWatcher(ctx context.Context, in *watcher) (list eventList, _ error) {
	bookmark, err := in.bookmark()
	if err != nil {
		return list, err
	}
	offset, err := g.readBookmark(ctx, bookmark)
	if err != nil {
		return list, err
	}
	page, err := g.files.Events(ctx, in.ID, offset, 0)
	if err != nil || page.NextOffset == offset {
		return list, err
	}
	if _, err := g.files.Write(ctx, api.FileWrite{FileRef: bookmark}, strings.NewReader(fmt.Sprint(page.NextOffset))); err != nil {
		return list, err
	}
	if page.Lost {
		return list, lostEvents()
	}
	for _, e := range page.Events {
		list.Events = append(list.Events, toEvent(e))
	}
	return list, nil
}

func (g guest) readBookmark(ctx context.Context, bookmark api.FileRef) (int64, error) {
	const maxDigits = 19
	content, err := g.files.Read(ctx, api.FileRead{FileRef: bookmark})
	if api.HasCode(err, api.CodeFileNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, maxDigits))
	if err != nil {
		return 0, err
	}
	offset, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, api.Errorf(api.CodeGuestFailed, "%s in the guest was changed: watch the directory again", bookmark.Path)
	}
	return offset, nil
}

func (g guest) removeWatcher(ctx context.Context, in *watcher) (empty, error) {
	bookmark, err := in.bookmark()
	if err != nil {
		return empty{}, err
	}
	_ = g.files.Remove(ctx, bookmark, false) // a watcher that had no events has none
	return empty{}, g.files.Unwatch(ctx, in.ID)
}
