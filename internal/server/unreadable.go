package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// removeIfDamaged follows a deletion that ended with failure. If that was because
// the object's own record is damaged, it deletes the record, provided that the
// caller has asked for nothing to be kept.
func (c collection[T, P, View]) removeIfDamaged(ctx context.Context, project, ref string, forGood bool, failure error) error {
	if !api.HasCode(failure, api.CodeDamaged) || !c.isDamaged(ctx, project, ref) {
		return failure
	}
	if !forGood {
		return api.Errorf(api.CodeDamaged, "%v. Nothing of it can go to the trash: purge it to delete it", failure)
	}
	id, err := c.table.DeleteUnreadable(ctx, project, ref)
	if err != nil {
		return err
	}
	c.s.Log.Warn("deleted a damaged record", "kind", c.table.Kind(), "project", project, "id", id, "by", callerOf(ctx).Name)
	if c.removeLeftovers == nil {
		return nil
	}
	return c.removeLeftovers(ctx, project, id)
}

func (c collection[T, P, View]) isDamaged(ctx context.Context, project, ref string) bool {
	_, err := c.table.Get(ctx, project, ref)
	return api.HasCode(err, api.CodeDamaged)
}
