package catalog

import (
	"context"
	"errors"
)

// PromotionAsked returns etcd's revision when a request to promote s first came with key, to any host.
func (c *Catalog) PromotionAsked(ctx context.Context, s *Session, key string) (revision int64, _ error) {
	// No header can hold a NUL, so this is never the key of a create.
	request := Request{Key: "promotion\x00" + s.ID + "\x00" + key}
	var change txn
	if err := request.claim(ctx, c.Etcd, &change, &s.Meta); err != nil {
		return 0, err
	}
	if err := change.commit(ctx, c.Etcd); err != nil && !errors.Is(err, errRaced) {
		return 0, err
	}
	return load(ctx, c.Etcd, request.key(s.Project), new(requestRecord))
}
