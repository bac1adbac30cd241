package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxListBytes bounds a whole list of files, which a guest could make as long as it liked.
const maxListBytes = 64 << 20

// Files is the operations on one session's paths. Each wakes an idle session.
type Files struct {
	client  *Client
	session string
}

// Files returns the files of a session.
func (c *Client) Files(session string) Files { return Files{client: c, session: session} }

func (f Files) request(method string, query url.Values, body any, path ...string) *request {
	return &request{method: method, path: append([]string{"sessions", f.session, "files"}, path...), query: query, body: body}
}

func fileQuery(ref api.FileRef) url.Values { return url.Values{"path": {ref.Path}, "user": {ref.User}} }

// FileContent is a file that is being read. Read fails if it breaks off.
type FileContent struct {
	io.ReadCloser
	// Length is how much there is to read, and Size that of the whole file.
	Length, Size int64
}

// Read opens a file's content, which the caller must close.
func (f Files) Read(ctx context.Context, read api.FileRead) (*FileContent, error) {
	query := fileQuery(read.FileRef)
	query.Set("offset", strconv.FormatInt(read.Offset, 10))
	query.Set("length", strconv.FormatInt(read.Length, 10))
	resp, err := f.client.open(ctx, f.request(http.MethodGet, query, nil, "content"), "")
	if err != nil {
		return nil, err
	}
	size, err := strconv.ParseInt(resp.Header.Get(api.HeaderFileBytes), 10, 64)
	if err != nil {
		resp.Body.Close()
		return nil, f.client.notHostd("does not give the file's size")
	}
	return &FileContent{ReadCloser: resp.Body, Length: resp.ContentLength, Size: size}, nil
}

// Write streams content into a file. If reading content fails, the file stays as it was.
func (f Files) Write(ctx context.Context, write api.FileWrite, content io.Reader) (*api.FileEntry, error) {
	if err := write.Validate(); err != nil {
		return nil, err // a key with "=" would be taken for another
	}
	query := fileQuery(write.FileRef)
	query.Set("mode", write.Mode)
	for key, value := range api.Sorted(write.Metadata) {
		query.Add("metadata", key+"="+value)
	}
	return f.entryOnce(ctx, f.request(http.MethodPut, query, nil, "content"), content)
}

// Stat describes a path. It does not follow a link at the end of it.
func (f Files) Stat(ctx context.Context, ref api.FileRef) (*api.FileEntry, error) {
	return fetch[api.FileEntry](ctx, f.client, f.request(http.MethodGet, fileQuery(ref), nil, "entry"))
}

// List returns what is in a directory, to a depth of 1 or more, with each directory before what it holds.
func (f Files) List(ctx context.Context, ref api.FileRef, depth int) ([]api.FileEntry, error) {
	query, entries := fileQuery(ref), []api.FileEntry{}
	query.Set("depth", strconv.Itoa(depth))
	for size := 0; size < maxListBytes && len(entries) <= api.MaxListedFiles; {
		var text json.RawMessage
		if err := f.client.do(ctx, f.request(http.MethodGet, query, nil, "entries"), &text); err != nil {
			return nil, err
		}
		var page api.Page[api.FileEntry]
		if err := json.Unmarshal(text, &page); err != nil {
			return nil, f.client.notHostd("is not a list of files")
		}
		entries, size = append(entries, page.Items...), size+len(text)
		if page.NextCursor == "" {
			return entries, nil
		}
		query.Set("cursor", page.NextCursor)
	}
	return nil, api.Errorf(api.CodeTooLarge, "the list of %q is too long: list it to a lesser depth, or with a command", ref.Path)
}

// MakeDirectory fails with api.CodeFileExists if anything has that path.
func (f Files) MakeDirectory(ctx context.Context, create api.DirectoryCreate) (*api.FileEntry, error) {
	return f.entryOnce(ctx, f.request(http.MethodPost, nil, create, "directories"), nil)
}

// Move renames a path, and describes it at its new place.
func (f Files) Move(ctx context.Context, move api.FileMove) (*api.FileEntry, error) {
	return f.entryOnce(ctx, f.request(http.MethodPost, nil, move, "move"), nil)
}

// Remove fails with api.CodeFileNotFound if nothing has that path.
func (f Files) Remove(ctx context.Context, ref api.FileRef, recursive bool) error {
	query := fileQuery(ref)
	query.Set("recursive", strconv.FormatBool(recursive))
	return f.once(ctx, f.request(http.MethodDelete, query, nil, "entry"), nil, nil)
}

// Watch begins to record a directory's changes.
func (f Files) Watch(ctx context.Context, create api.WatchCreate) (*api.Watch, error) {
	return fetch[api.Watch](ctx, f.client, f.request(http.MethodPost, nil, create, "watches"))
}

// Events returns a watch's events from offset on. If there are none, it waits up to wait, and at most 20 seconds.
func (f Files) Events(ctx context.Context, watchID string, offset int64, wait time.Duration) (*api.FileEvents, error) {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}}
	if wait > 0 {
		query.Set("wait", wait.String())
	}
	return fetch[api.FileEvents](ctx, f.client, f.request(http.MethodGet, query, nil, "watches", watchID, "events"))
}

// Unwatch ends a watch.
func (f Files) Unwatch(ctx context.Context, watchID string) error {
	return f.once(ctx, f.request(http.MethodDelete, nil, nil, "watches", watchID), nil, nil)
}

func (f Files) entryOnce(ctx context.Context, r *request, content io.Reader) (*api.FileEntry, error) {
	var entry api.FileEntry
	if err := f.once(ctx, r, content, &entry); err != nil {
		return nil, err
	}
	return &entry, nil
}

// once does not retry, since a second try would meet what the first had done. content, if any, is the body.
func (f Files) once(ctx context.Context, r *request, content io.Reader, result any) error {
	req, err := f.client.newRequest(ctx, r)
	if err != nil {
		return err
	}
	req.Header.Del(api.HeaderIdempotencyKey) // net/http would take it as leave to retry
	if content != nil {
		req.Header.Set("Content-Type", "application/octet-stream")
	} else if r.body != nil {
		text, err := req.BodyBytes()
		if err != nil {
			return err
		}
		content = bytes.NewReader(text)
	}
	if content != nil {
		req.Body = io.NopCloser(content)
	}
	resp, err := f.client.http.HTTPClient.Do(req.Request)
	if err != nil {
		return f.client.explain(ctx, err)
	}
	return f.client.readReply(ctx, resp, result)
}
