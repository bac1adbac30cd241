package catalog

import "context"

// UnpinNow releases the pin that ctx has from Pinned before it returns. A hostd that is about
// to exit needs that, since a pin that it left would hold up collection until it came back.
func (c *Catalog) UnpinNow(ctx context.Context) error {
	key, held := ctx.Value(heldPin{}).(string)
	if !held {
		return nil
	}
	var t txn
	t.delete(key)
	return t.commit(ctx, c.Etcd)
}
