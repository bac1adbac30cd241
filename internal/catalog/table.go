package catalog

import (
	"context"
	"encoding/base64"
	"iter"
	"path"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// PageSize is the most records that one page of a list holds.
const PageSize = 200

// Record is a pointer to one of this package's record types.
type Record[T any] interface {
	*T
	Metadata() *Meta
	stored() *Stored
	uses() []use
}

// Table holds the objects of one kind.
//
// An object whose DeletedAt is set holds no name and keeps nothing in use. Get
// and the lists still return it, until it is deleted for good.
type Table[T any, P Record[T]] struct {
	etcd *clientv3.Client
	kind kind
}

func (k kind) prefix() string { return "/cairn/objects/" + k.name + "/" }

func (k kind) key(project, id string) string { return k.prefix() + project + "/" + id }

func (k kind) nameKey(project, name string) string {
	return "/cairn/names/" + k.name + "/" + project + "/" + name
}

func (k kind) notFound(project, ref string) error {
	return api.Errorf(api.CodeNotFound, "project %q has no %s %q", project, k.name, ref)
}

// Kind is what one object is called, such as "session".
func (t *Table[T, P]) Kind() string { return t.kind.name }

// Key is where a record is kept, for callers that compare or watch it.
func (t *Table[T, P]) Key(project, id string) string { return t.kind.key(project, id) }

// Prefix is what every Key starts with.
func (t *Table[T, P]) Prefix() string { return t.kind.prefix() }

func (t *Table[T, P]) prefixOf(project string) string {
	if project == "" {
		return t.Prefix()
	}
	return t.Key(project, "")
}

// NewMeta gives a new object its ID and settles its name.
func (t *Table[T, P]) NewMeta(project string, naming api.Naming) Meta {
	switch {
	case naming.NamePrefix != "":
		naming.Name = api.NewName(naming.NamePrefix)
	case naming.Name == "":
		naming.Name = api.NewName(t.kind.name + "-")
	}
	return Meta{
		ID: api.NewID(t.kind.idPrefix), Name: naming.Name, NamePrefix: naming.NamePrefix, Labels: naming.Labels,
		Project: project, CreatedAt: time.Now().UTC(),
	}
}

// Get finds an object by its ID, its name, or else the beginning of its ID.
func (t *Table[T, P]) Get(ctx context.Context, project, ref string) (P, error) {
	kv, err := t.find(ctx, project, ref)
	if err != nil {
		return nil, err
	}
	return t.Parse(kv)
}

func (t *Table[T, P]) find(ctx context.Context, project, ref string) (*mvccpb.KeyValue, error) {
	id := ref
	if !api.IsID(ref) {
		named, err := load(ctx, t.etcd, t.kind.nameKey(project, ref), &id)
		if named == 0 && err == nil {
			id, err = completeID(ctx, t.etcd, t.kind.name, t.Key(project, ""), ref)
		}
		if err != nil {
			return nil, err
		}
	}
	resp, err := get(ctx, t.etcd, t.Key(project, id))
	if err != nil {
		return nil, err
	}
	if len(resp.Kvs) == 0 {
		return nil, t.kind.notFound(project, ref)
	}
	return resp.Kvs[0], nil
}

// Parse decodes a record that was read from its Key.
func (t *Table[T, P]) Parse(kv *mvccpb.KeyValue) (P, error) {
	record := P(new(T))
	if err := Decode(kv.Key, kv.Value, record); err != nil {
		return nil, err
	}
	record.stored().ModRevision = kv.ModRevision
	return record, nil
}

// List returns one page of a project's objects, or of every project's if
// project is empty, and the cursor of the next page.
func (t *Table[T, P]) List(ctx context.Context, project, cursor string) ([]P, string, error) {
	prefix := t.prefixOf(project)
	after, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return nil, "", api.Errorf(api.CodeInvalid, "cursor %q did not come from this list", cursor)
	}
	resp, err := get(ctx, t.etcd, prefix+string(after)+"\x00",
		clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithLimit(PageSize))
	if err != nil {
		return nil, "", err
	}
	records := make([]P, len(resp.Kvs))
	for i, kv := range resp.Kvs {
		if records[i], err = t.Parse(kv); err != nil {
			return nil, "", err
		}
	}
	if !resp.More {
		return records, "", nil
	}
	last := strings.TrimPrefix(string(resp.Kvs[len(resp.Kvs)-1].Key), prefix)
	return records, base64.RawURLEncoding.EncodeToString([]byte(last)), nil
}

// All ranges over every page of List. It stops after an error.
func (t *Table[T, P]) All(ctx context.Context, project string) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		for cursor := ""; ; {
			records, next, err := t.List(ctx, project, cursor)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			cursor = next
			if cursor == "" {
				return
			}
		}
	}
}

// Readable is All, but gives each record that cannot be read to unreadable, and goes on.
func (t *Table[T, P]) Readable(ctx context.Context, project string, unreadable func(id string, err error)) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		for kv, err := range scan(ctx, t.etcd, t.prefixOf(project), 0) {
			if err != nil {
				yield(nil, err)
				return
			}
			record, err := t.Parse(kv)
			if err != nil {
				unreadable(path.Base(string(kv.Key)), err)
			} else if !yield(record, nil) {
				return
			}
		}
	}
}

// Wait returns the object once done accepts it, or as it is after limit.
func (t *Table[T, P]) Wait(ctx context.Context, project, ref string, limit time.Duration, done func(P) bool) (P, error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		record, err := t.Get(ctx, project, ref)
		if err != nil || done(record) || waiting.Err() != nil {
			return record, err
		}
		ref = record.Metadata().ID
		watching, stop := context.WithCancel(waiting)
		changes := t.etcd.Watch(watching, t.Key(project, ref))
		// The watch starts at the present, so look for a change made before it.
		if again, err := t.Get(ctx, project, ref); err == nil && again.stored().ModRevision == record.stored().ModRevision {
			<-changes
		}
		stop()
	}
}
