package catalog

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Record is a pointer to one of this package's record types.
type Record[T any] interface {
	*T
	Metadata() *Meta
	stored() *Stored
	uses() []use
	traits() traits
}

// Table holds the objects of one kind.
//
// An object whose DeletedAt is set holds no name and keeps nothing in use. Get
// and the lists still return it, until it is deleted for good.
type Table[T any, P Record[T]] struct {
	etcd   *clientv3.Client
	kind   kind
	hub    *hub
	walker walker
}

func newTable[T any, P Record[T]](h *hub, k kind) *Table[T, P] {
	return &Table[T, P]{etcd: h.etcd, kind: k, hub: h, walker: walker{etcd: h.etcd}}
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
	if meta := record.Metadata(); t.Key(meta.Project, meta.ID) != string(kv.Key) {
		return nil, api.Errorf(api.CodeDamaged, "the record %s is damaged: it has the ID %q and the project %q", kv.Key, meta.ID, meta.Project)
	}
	record.stored().ModRevision = kv.ModRevision
	return record, nil
}

// Wait returns the object once done accepts it, or as it is after limit.
func (t *Table[T, P]) Wait(ctx context.Context, project, ref string, limit time.Duration, done func(P) bool) (P, error) {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	changed := make(chan struct{}, 1)
	changes := Subscription{hub: t.hub, notify: func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}}
	defer changes.Close()
	for {
		record, err := t.Get(ctx, project, ref)
		if err != nil || done(record) || waiting.Err() != nil {
			return record, err
		}
		ref = record.Metadata().ID
		changes.Set(t.Key(project, ref))
		select {
		case <-changed:
		case <-waiting.Done():
		}
	}
}
