package gc

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const sizeKey = "store-size"

// Size is what a collection left in the store.
type Size struct {
	Bytes int64     `json:"bytes"`
	At    time.Time `json:"at"`
}

// LastSize returns the zero Size until a collection has ended.
func LastSize(ctx context.Context, c *catalog.Catalog) (size Size, _ error) {
	_, err := c.Load(ctx, sizeKey, &size)
	return size, err
}

func (c *Collector) noteSize(ctx context.Context, bytes int64) {
	_ = c.Catalog.Save(ctx, sizeKey, Size{bytes, time.Now().UTC()}) // a collection must succeed while etcd is full
}
