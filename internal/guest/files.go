package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var errOverfullPage = errors.New("its reply has more items than a page may")

// Files is the operations on a guest's paths. They need CanHandleFiles.
type Files struct {
	client    *Client
	user, dir string
}

// Files takes the user of a call that names none, and the directory that a relative path starts from.
func (c *Client) Files(user, dir string) Files { return Files{client: c, user: user, dir: dir} }

func (f Files) locate(name string) string {
	if name == "" || name == "~" || strings.HasPrefix(name, "/") || strings.HasPrefix(name, "~/") {
		return name
	}
	return strings.TrimSuffix(f.dir, "/") + "/" + name
}

func (f Files) route(operation string, ref api.FileRef, call FileCall) string {
	call.Path, call.To, call.User = f.locate(ref.Path), f.locate(call.To), cmp.Or(ref.User, f.user)
	text, _ := json.Marshal(call) // it has only strings, numbers and booleans
	return "/v1/files/" + operation + "?call=" + url.QueryEscape(string(text))
}

func (f Files) entry(ctx context.Context, operation string, ref api.FileRef, call FileCall, body io.Reader) (api.FileEntry, error) {
	var entry FileEntry
	err := f.client.send(ctx, "POST", f.route(operation, ref, call), body, &entry)
	return entry.view(), err
}

// Read calls receive with the part that was asked for, its length, and the whole file's size.
func (f Files) Read(ctx context.Context, read api.FileRead, receive func(content io.Reader, length, size int64)) error {
	resp, err := f.client.open(ctx, "POST", f.route("read", read.FileRef, FileCall{Offset: read.Offset, Length: read.Length}), nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	size, err := strconv.ParseInt(resp.Header.Get(HeaderFileBytes), 10, 64)
	if err != nil || resp.ContentLength < 0 || resp.ContentLength > size {
		return noAnswer(ctx, errors.New("it gave no size for the file"))
	}
	if resp.ContentLength > min(max(0, size-read.Offset), cmp.Or(read.Length, size)) {
		return noAnswer(ctx, errors.New("it sent more of the file than was asked for"))
	}
	receive(resp.Body, resp.ContentLength, size)
	return nil
}

// Write changes the file only once all of content has arrived.
func (f Files) Write(ctx context.Context, write api.FileWrite, content io.Reader) (api.FileEntry, error) {
	return f.entry(ctx, "write", write.FileRef, FileCall{Mode: write.Mode, Metadata: write.Metadata}, content)
}

// Stat describes a link itself.
func (f Files) Stat(ctx context.Context, ref api.FileRef) (api.FileEntry, error) {
	return f.entry(ctx, "stat", ref, FileCall{}, nil)
}

// MakeDirectory fails if the path exists.
func (f Files) MakeDirectory(ctx context.Context, create api.DirectoryCreate) (api.FileEntry, error) {
	return f.entry(ctx, "mkdir", create.FileRef, FileCall{Mode: create.Mode}, nil)
}

// Move describes the path at its new place.
func (f Files) Move(ctx context.Context, move api.FileMove) (api.FileEntry, error) {
	return f.entry(ctx, "move", move.FileRef, FileCall{To: move.To}, nil)
}

// Remove takes a directory that is not empty only if recursive is set.
func (f Files) Remove(ctx context.Context, ref api.FileRef, recursive bool) error {
	return f.client.send(ctx, "POST", f.route("remove", ref, FileCall{Recursive: recursive}), nil, nil)
}

// List returns a page of what is in a directory, after the first offset entries.
func (f Files) List(ctx context.Context, ref api.FileRef, depth int, offset int64) (api.Page[api.FileEntry], error) {
	var list FileList
	page := api.Page[api.FileEntry]{Items: []api.FileEntry{}}
	if err := f.client.send(ctx, "POST", f.route("list", ref, FileCall{Depth: depth, Offset: offset}), nil, &list); err != nil {
		return page, err
	}
	if len(list.Entries) > FilePage {
		return page, noAnswer(ctx, errOverfullPage)
	}
	for _, entry := range list.Entries {
		page.Items = append(page.Items, entry.view())
	}
	if !list.More {
		return page, nil
	}
	if offset+FilePage >= api.MaxListedFiles {
		return page, api.Errorf(api.CodeTooLarge, "%q has more than %d entries: list it to a lesser depth, or with a command", ref.Path, api.MaxListedFiles)
	}
	page.NextCursor = strconv.FormatInt(offset+FilePage, 10)
	return page, nil
}

// Watch begins a watch, unless one has this ID.
func (f Files) Watch(ctx context.Context, id string, create api.WatchCreate) (api.Watch, error) {
	dir, err := f.entry(ctx, "watch", create.FileRef, FileCall{WatchID: id, Recursive: create.Recursive, Entries: create.Entries}, nil)
	return api.Watch{ID: id, Path: dir.Path}, err
}

// Events waits up to wait for a watch to have events from offset on.
func (f Files) Events(ctx context.Context, id string, offset int64, wait time.Duration) (api.FileEvents, error) {
	var got FileEvents
	err := f.client.send(ctx, "POST", f.route("events", api.FileRef{}, FileCall{WatchID: id, Offset: offset, Wait: wait}), nil, &got)
	if len(got.Events) > FilePage {
		return api.FileEvents{}, noAnswer(ctx, errOverfullPage)
	}
	events := api.FileEvents{Events: []api.FileEvent{}, NextOffset: got.NextOffset, Lost: got.Lost}
	for _, e := range got.Events {
		event := api.FileEvent{Type: e.Type, Name: e.Name}
		if e.Entry != nil {
			event.Entry = new(e.Entry.view())
		}
		events.Events = append(events.Events, event)
	}
	return events, err
}

// Unwatch ends a watch.
func (f Files) Unwatch(ctx context.Context, id string) error {
	return f.client.send(ctx, "POST", f.route("unwatch", api.FileRef{}, FileCall{WatchID: id}), nil, nil)
}
