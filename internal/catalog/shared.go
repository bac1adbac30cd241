package catalog

import (
	"context"
	"path"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const sharedPrefix = "shared-templates/"

// sharedKey holds the project of a template that is or was shared. The
// template's own record says whether it is now.
func sharedKey(id string) string { return sharedPrefix + id }

// RemoveStrayShares removes the keys of shared templates that no longer exist,
// which 0.1.0 leaves behind.
func (c *Catalog) RemoveStrayShares(ctx context.Context) error {
	for kv, err := range scan(ctx, c.Etcd, valuePrefix+sharedPrefix, 0) {
		if err != nil {
			return err
		}
		var project string
		if err := Decode(kv.Key, kv.Value, &project); err != nil {
			return err
		}
		id := path.Base(string(kv.Key))
		template, err := get(ctx, c.Etcd, c.Templates.Key(project, id), clientv3.WithCountOnly())
		if err == nil && template.Count == 0 {
			err = c.Remove(ctx, sharedKey(id))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
