package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// countWaiting makes a collection show how many VMs wait in each record's pool.
func countWaiting[T any, P interface {
	catalog.Record[T]
	catalog.Pooled
}, View any](c *collection[T, P, View]) {
	objects := c.s.Catalog
	c.complete = func(ctx context.Context, records ...P) error { return catalog.CountWaiting(ctx, objects, records...) }
}

// completing adds to the result of an update what a get would.
func completing[T any, P catalog.Record[T], View, B any](c collection[T, P, View], update func(context.Context, string, string, B) (P, error)) func(context.Context, string, string, B) (P, error) {
	return func(ctx context.Context, project, ref string, body B) (P, error) {
		record, err := update(ctx, project, ref, body)
		if err != nil {
			return nil, err
		}
		return record, c.complete(ctx, record)
	}
}
