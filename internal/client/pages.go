package client

import (
	"context"
	"iter"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Pages is Find for a caller that may stop early: it asks for a page only once
// the last has been used. filter.Limit is the size of a page. The caller sees to
// each page's Unreadable. An error ends the sequence.
func (k Collection[T, C, U]) Pages(ctx context.Context, filter Filter) iter.Seq2[*api.Page[T], error] {
	return func(yield func(*api.Page[T], error) bool) {
		query := filter.query()
		for {
			page, err := get[api.Page[T]](ctx, k.client, query, k.kind)
			if !yield(page, err) || err != nil || page.NextCursor == "" {
				return
			}
			query.Set("cursor", page.NextCursor)
		}
	}
}
