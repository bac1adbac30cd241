package catalog

import (
	"context"
	"errors"
)

// FirstAsked returns etcd's revision when a request to do what to s first came with key, to any host.
// It is 0 for a request with no key.
func (c *Catalog) FirstAsked(ctx context.Context, s *Session, what, key string) (revision int64, _ error) {
	if key == "" {
		return 0, nil
	}
	// No header can hold a NUL, so this is never the key of a create.
	request := Request{Key: what + "\x00" + s.ID + "\x00" + key}
	var change txn
	if err := request.claim(ctx, c.Etcd, &change, &s.Meta); err != nil {
		return 0, err
	}
	if err := change.commit(ctx, c.Etcd); err != nil && !errors.Is(err, errRaced) {
		return 0, err
	}
	return load(ctx, c.Etcd, request.key(s.Project), new(requestRecord))
}
