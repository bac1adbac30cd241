package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const maxWait = time.Minute

// collection is the routes that every kind of named object has. T is its
// record, and View what the API shows of that.
type collection[T any, P catalog.Record[T], View any] struct {
	s    *server
	path string
	// idSuffix ends each operation ID. It is not the table's kind, which people read and which may be reworded.
	idSuffix string
	table    *catalog.Table[T, P]
	view     func(P) View
	// complete, if set, adds to records that have been asked for what is kept elsewhere.
	complete func(context.Context, ...P) error
	// removeLeftovers, if set, removes what is kept elsewhere of a damaged record that has been deleted.
	removeLeftovers func(ctx context.Context, project, id string) error
}

func newCollection[T any, P catalog.Record[T], View any](s *server, path, idSuffix string, table *catalog.Table[T, P], view func(P) View) collection[T, P, View] {
	return collection[T, P, View]{s: s, path: path, idSuffix: idSuffix, table: table, view: view}
}

func (c collection[T, P, View]) show(record P, err error) (view View, _ error) {
	if err == nil {
		view = c.view(record)
	}
	return view, err
}

func (c collection[T, P, View]) get(find func(ctx context.Context, project, ref string) (P, error)) {
	route(c.s, "GET "+c.path+"/{ref}", access.Read, "get-a-"+c.idSuffix, "Get a "+c.table.Kind(), func(ctx context.Context, who caller, in *Object) (View, error) {
		return c.show(find(ctx, who.Project, in.Ref))
	})
}

// getOrWait is get for objects that have passing states.
func (c collection[T, P, View]) getOrWait(need access.Need, find func(ctx context.Context, project, ref string) (P, error), settled func(P) bool) {
	type request struct {
		Object
		Wait api.Duration `query:"wait" doc:"How long to wait for a passing state to end, up to 1m"`
	}
	route(c.s, "GET "+c.path+"/{ref}", need, "get-a-"+c.idSuffix, "Get a "+c.table.Kind(), func(ctx context.Context, who caller, in *request) (view View, _ error) {
		wait, err := in.Wait.Parse()
		if err != nil {
			return view, api.Errorf(api.CodeInvalid, "wait: %v", err)
		}
		record, err := find(ctx, who.Project, in.Ref)
		if err == nil && wait != 0 && !settled(record) {
			record, err = c.table.Wait(ctx, record.Metadata().Project, record.Metadata().ID, min(wait, maxWait), settled)
		}
		if err == nil && c.complete != nil {
			err = c.complete(ctx, record)
		}
		return c.show(record, err)
	})
}

func (c collection[T, P, View]) remove(remove func(ctx context.Context, project, ref string) error) {
	route(c.s, "DELETE "+c.path+"/{ref}", access.Write, "delete-a-"+c.idSuffix, "Delete a "+c.table.Kind(), func(ctx context.Context, who caller, in *Object) (none, error) {
		err := remove(ctx, who.Project, in.Ref)
		return none{}, c.removeIfDamaged(ctx, who.Project, in.Ref, true, err)
	})
}

// removeOrPurge is remove for objects that go to the trash.
func (c collection[T, P, View]) removeOrPurge(remove func(ctx context.Context, project, ref string, purge bool) error) {
	route(c.s, "DELETE "+c.path+"/{ref}", access.Write, "delete-a-"+c.idSuffix, "Delete a "+c.table.Kind(), func(ctx context.Context, who caller, in *deletion) (none, error) {
		err := remove(ctx, who.Project, in.Ref, in.Purge)
		return none{}, c.removeIfDamaged(ctx, who.Project, in.Ref, in.Purge, err)
	})
}

type creation[B validated] struct {
	Idempotent
	Body B
}

// request validates a create, and identifies it across its retries.
func (in *creation[B]) request(s *server, path string) (catalog.Request, error) {
	if err := in.Body.Validate(); err != nil {
		return catalog.Request{}, err
	}
	body, err := json.Marshal(in.Body)
	// The digest is keyed, since a body may hold a secret.
	return catalog.Request{Key: in.Key, Digest: s.Key.Sum("create "+path, body)}, err
}

func creates[T any, P catalog.Record[T], View any, B validated](c collection[T, P, View], create func(context.Context, string, B, catalog.Request) (P, error)) {
	routeWithStatus(c.s, "POST "+c.path, access.Write, "create-a-"+c.idSuffix, "Create a "+c.table.Kind(), http.StatusCreated, func(ctx context.Context, who caller, in *creation[B]) (view View, _ error) {
		request, err := in.request(c.s, c.path)
		if err != nil {
			return view, err
		}
		if earlier, err := c.table.Replay(ctx, who.Project, request); earlier != nil || err != nil {
			return c.show(earlier, err)
		}
		return c.show(create(ctx, who.Project, in.Body, request))
	})
}

func updates[T any, P catalog.Record[T], View any, B validated](c collection[T, P, View], update func(context.Context, string, string, B) (P, error)) {
	route(c.s, "PATCH "+c.path+"/{ref}", access.Write, "update-a-"+c.idSuffix, "Update a "+c.table.Kind(), func(ctx context.Context, who caller, in *refWithBody[B]) (view View, _ error) {
		if err := in.Body.Validate(); err != nil {
			return view, err
		}
		return c.show(update(ctx, who.Project, in.Ref, in.Body))
	})
}
