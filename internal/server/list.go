package server

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Listing is what a list of any kind of named object can be asked.
type Listing struct {
	Paged
	Labels         []string `query:"label,explode" doc:"Only those with this label, as KEY=VALUE. Repeat it to require several"`
	Since          string   `query:"since" doc:"Only those created at or after this RFC 3339 time"`
	Until          string   `query:"until" doc:"Only those created before this RFC 3339 time"`
	NewestFirst    bool     `query:"newest_first" doc:"List the newest first"`
	Limit          int      `query:"limit" minimum:"1" maximum:"200" doc:"The most items in a page, by default 200"`
	SkipUnreadable bool     `query:"skip_unreadable" doc:"Name a record that cannot be read in the page's unreadable, instead of failing"`
}

// query leaves out the trash.
func (in Listing) query(project string) (catalog.Query, error) {
	var v api.Validator
	parse := func(name, text string) time.Time {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil && text != "" {
			v.Addf(name, `%q is not a time such as "2030-01-31T12:00:00Z"`, text)
		}
		return at
	}
	q := catalog.Query{
		Project: project, Trash: catalog.NoTrash, Labels: map[string]string{},
		Since: parse("since", in.Since), Until: parse("until", in.Until), NewestFirst: in.NewestFirst,
	}
	if !q.Until.IsZero() && q.Until.Before(q.Since) {
		v.Addf("until", "%s is before since, which is %s", in.Until, in.Since)
	}
	for _, label := range in.Labels {
		key, value, paired := strings.Cut(label, "=")
		if !paired {
			v.Addf("label", "%q is not of the form KEY=VALUE", label)
		} else if earlier, repeated := q.Labels[key]; repeated && earlier != value {
			v.Addf("label", "%q is given two values, and an object has only one", key)
		}
		q.Labels[key] = value
	}
	return q, v.Err()
}

// Descent selects sessions or checkpoints by what they came from.
type Descent struct {
	Template string `query:"template" doc:"Only those that began from this template. An ID works after the template is gone"`
	Lineage  string `query:"lineage" doc:"Only those in the family of this session or checkpoint, or with this family_id"`
}

func (in Descent) narrow(ctx context.Context, c *catalog.Catalog, q *catalog.Query) (err error) {
	q.TemplateID, err = idOf(ctx, c.FindTemplate, q.Project, in.Template)
	if err != nil {
		return err
	}
	q.FamilyID, err = familyOf(ctx, c, q.Project, in.Lineage)
	return err
}

// idOf takes an ID on trust, so that it works after its object is gone.
func idOf[T any, P catalog.Record[T]](ctx context.Context, find func(ctx context.Context, project, ref string) (P, error), project, ref string) (string, error) {
	if ref == "" || api.IsID(ref) {
		return ref, nil
	}
	record, err := find(ctx, project, ref)
	if err != nil {
		return "", err
	}
	return record.Metadata().ID, nil
}

func familyOf(ctx context.Context, c *catalog.Catalog, project, ref string) (string, error) {
	if ref == "" || api.IsID(ref) && strings.HasPrefix(ref, "fam_") {
		return ref, nil
	}
	session, err := c.Sessions.Get(ctx, project, ref)
	if err == nil {
		return session.FamilyID, nil
	}
	if !api.HasCode(err, api.CodeNotFound) {
		return "", err
	}
	checkpoint, err := c.Checkpoints.Get(ctx, project, ref)
	if api.HasCode(err, api.CodeNotFound) {
		return "", api.Errorf(api.CodeNotFound, "project %q has no session or checkpoint %q to take a lineage from", project, ref)
	}
	if err != nil {
		return "", err
	}
	return checkpoint.FamilyID, nil
}

// A listRequest is a Listing, perhaps with filters of its own kind.
type listRequest[In any] interface {
	*In
	listing() Listing
}

func (in Listing) listing() Listing { return in }

// lists serves a collection's list. narrow adds to a query what is not in a Listing.
func lists[T any, P catalog.Record[T], View, In any, R listRequest[In]](c collection[T, P, View], need access.Need, narrow func(context.Context, R, *catalog.Query) error) {
	route(c.s, "GET "+c.path, need, "list-every-"+c.idSuffix, "List every "+c.table.Kind(), func(ctx context.Context, who caller, in *In) (page api.Page[View], _ error) {
		listing := R(in).listing()
		q, err := listing.query(who.Project)
		if err != nil {
			return page, err
		}
		if err := narrow(ctx, in, &q); err != nil {
			return page, err
		}
		return c.page(ctx, q, listing)
	})
}

func (c collection[T, P, View]) list(need access.Need) {
	lists(c, need, func(context.Context, *Listing, *catalog.Query) error { return nil })
}

func (c collection[T, P, View]) page(ctx context.Context, q catalog.Query, in Listing) (api.Page[View], error) {
	found, err := c.find(ctx, q, in)
	// A caller that does not know of that field would take the list for whole.
	if err == nil && len(found.Unreadable) > 0 && !in.SkipUnreadable {
		err = api.Errorf(api.CodeDamaged, "%s: pass skip_unreadable=true to list the rest", found.Unreadable[0].Cause)
	}
	if err == nil && c.complete != nil {
		err = c.complete(ctx, found.Items...)
	}
	page := api.Page[View]{Items: []View{}, NextCursor: found.NextCursor, Unreadable: found.Unreadable}
	for _, record := range found.Items {
		page.Items = append(page.Items, c.view(record))
	}
	return page, err
}

func (c collection[T, P, View]) find(ctx context.Context, q catalog.Query, in Listing) (found api.Page[P], _ error) {
	if q.Project != "" {
		return c.table.Page(ctx, q, in.Cursor, cmp.Or(in.Limit, catalog.PageSize))
	}
	// A cursor or a report of damage could name what another project has not shared, so there is neither.
	for record, err := range c.table.Select(ctx, q, nil) {
		if err != nil {
			return found, err
		}
		found.Items = append(found.Items, record)
		if len(found.Items) == in.Limit {
			break
		}
	}
	return found, nil
}
