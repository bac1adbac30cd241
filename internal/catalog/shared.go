package catalog

import (
	"context"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// sharedKey holds the project of a template that is or was shared. The
// template's own record says whether it is now.
func sharedKey(id string) string { return "shared-templates/" + id }

// Share lets other projects find t by its ID, if it is shared. Call it before storing t.
func (c *Catalog) Share(ctx context.Context, t *Template) error {
	if !t.Shared {
		return nil
	}
	return c.Save(ctx, sharedKey(t.ID), t.Project)
}

// FindTemplate is Templates.Get, but also finds another project's shared
// template, by its ID or as PROJECT/NAME. One that is not shared is not found.
func (c *Catalog) FindTemplate(ctx context.Context, project, ref string) (*Template, error) {
	owner, name, qualified := strings.Cut(ref, "/")
	if !qualified {
		owner, name = project, ref
		if _, err := c.Load(ctx, sharedKey(ref), &owner); err != nil {
			return nil, err
		}
	}
	t, err := c.Templates.Get(ctx, owner, name)
	if owner != project && (api.HasCode(err, api.CodeNotFound) || (err == nil && !t.Shared)) {
		return nil, kindTemplate.notFound(project, ref)
	}
	return t, err
}
