package agent

import (
	"context"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	maxWatches = 64
	// abandonedAfter is how long a watch must go unread before a new one may take its place.
	abandonedAfter = 10 * time.Minute
)

// watches is every watch, by ID. Its zero value is ready.
type watches struct {
	mu  sync.Mutex
	all map[string]*watch
}

func (ws *watches) begin(_ *http.Request, call guest.FileCall) (any, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.all[call.WatchID]; w != nil {
		return guest.FileEntry{Path: w.root}, nil
	}
	for id, w := range ws.all {
		if len(ws.all) >= maxWatches && time.Since(w.readAt) > abandonedAfter {
			w.close()
			delete(ws.all, id)
		}
	}
	if len(ws.all) >= maxWatches {
		return nil, api.Errorf(api.CodeWrongState, "the guest has %d watches, which is the limit: delete one", maxWatches)
	}
	w, err := newWatch(call)
	if err != nil {
		return nil, err
	}
	if ws.all == nil {
		ws.all = map[string]*watch{}
	}
	ws.all[call.WatchID] = w
	return guest.FileEntry{Path: w.root}, nil
}

func (ws *watches) find(id string) (*watch, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.all[id]
	if w == nil {
		return nil, api.Errorf(api.CodeWatchNotFound, "the guest has no watch %q: it was deleted, or the session was rebooted or rolled back to before it", id)
	}
	w.readAt = time.Now()
	return w, nil
}

func (ws *watches) end(_ *http.Request, call guest.FileCall) (any, error) {
	w, err := ws.find(call.WatchID)
	if err != nil {
		return nil, err
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.all, call.WatchID)
	w.close()
	return nil, nil
}

func (ws *watches) events(r *http.Request, call guest.FileCall) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), min(call.Wait, outputWait))
	defer cancel()
	for {
		w, err := ws.find(call.WatchID)
		if err != nil {
			return nil, err
		}
		page, changed := w.read(call.Offset)
		if len(page.Events) > 0 || page.Lost || ctx.Err() != nil {
			w.addEntries(page.Events)
			return page, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (w *watch) addEntries(events []guest.FileEvent) {
	if !w.withEntries || len(events) == 0 {
		return
	}
	leave, err := w.user.enter()
	defer leave()
	if err != nil {
		return
	}
	d := newDescriber()
	for i, event := range events {
		if entry, err := d.describe(filepath.Join(w.root, event.Name)); err == nil && event.Type != api.FileRemoved && event.Type != api.FileRenamed {
			events[i].Entry = &entry
		}
	}
}
