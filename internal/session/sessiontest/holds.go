package sessiontest

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// The model holds no captures, like the pager of an earlier release.

func (*handle) Hold(context.Context, string) (snapshot.Captured, error) {
	return snapshot.Captured{}, errors.ErrUnsupported
}

func (runner) StoreHold(context.Context, string) (snapshot.Captured, error) {
	return snapshot.Captured{}, pager.ErrNotOpen
}

func (runner) Holds(context.Context) ([]string, error)               { return nil, nil }
func (runner) Rebase(context.Context, string, snapshot.Images) error { return nil }
func (runner) Release(context.Context, string) error                 { return nil }
