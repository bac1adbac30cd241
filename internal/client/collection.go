package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Collection is one kind of named object T, made from a C and changed by a U.
// A ref is an ID or a name.
type Collection[T, C, U any] struct {
	client *Client
	kind   string
}

func (k *Collection[T, C, U]) bind(client *Client, kind string) { k.client, k.kind = client, kind }

// Create makes one object, however often the request has to be sent.
func (k Collection[T, C, U]) Create(ctx context.Context, create C) (*T, error) {
	return post[T](ctx, k.client, create, k.kind)
}

// Get returns one object.
func (k Collection[T, C, U]) Get(ctx context.Context, ref string) (*T, error) {
	return get[T](ctx, k.client, nil, k.kind, ref)
}

// List returns all of the project's objects, in ID order.
func (k Collection[T, C, U]) List(ctx context.Context) ([]T, error) {
	return k.Find(ctx, Filter{})
}

// Update returns once the change has been made.
func (k Collection[T, C, U]) Update(ctx context.Context, ref string, update U) (*T, error) {
	return fetch[T](ctx, k.client, &request{method: http.MethodPatch, path: []string{k.kind, ref}, body: update})
}

// Delete removes an object. A checkpoint goes to the trash, and a session
// leaves a last checkpoint there.
func (k Collection[T, C, U]) Delete(ctx context.Context, ref string) error {
	return k.remove(ctx, ref, nil)
}

// Purge removes an object and leaves nothing in the trash.
func (k Collection[T, C, U]) Purge(ctx context.Context, ref string) error {
	return k.remove(ctx, ref, url.Values{"purge": {"true"}})
}

func (k Collection[T, C, U]) remove(ctx context.Context, ref string, query url.Values) error {
	r := &request{method: http.MethodDelete, path: []string{k.kind, ref}, query: query}
	err := k.client.do(ctx, r, nil)
	if r.attempts > 1 && api.HasCode(err, api.CodeNotFound) {
		return nil // an earlier attempt worked, and its answer was lost
	}
	return err
}
