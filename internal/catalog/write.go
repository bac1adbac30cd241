package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var (
	errNameTaken = errors.New("name taken")
	errInUse     = errors.New("in use")
)

// Create stores a new record and returns it. If request has been seen before,
// it stores nothing and returns the record made then.
func (t *Table[T, P]) Create(ctx context.Context, record P, request Request) (P, error) {
	return t.create(ctx, &txn{}, record, request)
}

func (t *Table[T, P]) create(ctx context.Context, change *txn, record P, request Request) (P, error) {
	if err := request.claim(ctx, t.etcd, change, record.Metadata()); err != nil {
		return nil, err
	}
	change.requirePin(ctx)
	t.tellOf(ctx, change, record, nil, outlineOf(record.Metadata(), record))
	err := t.write(ctx, change, nil, record, record)
	if errors.Is(err, errRaced) && request.Key != "" {
		return t.Replay(ctx, record.Metadata().Project, request)
	}
	return record, err
}

// Update applies change to the latest version of an object, and stores the
// result unless change returns an error. It may call change more than once.
func (t *Table[T, P]) Update(ctx context.Context, project, ref string, change func(P) error) (P, error) {
	return t.UpdateWith(ctx, project, ref, func(record P, _ SaveFunc) error { return change(record) })
}

// SaveFunc adds an unnamed record, as Catalog.Save writes them, to a transaction.
type SaveFunc func(key string, value any)

// UpdateWith is Update for a change that must commit together with other records.
func (t *Table[T, P]) UpdateWith(ctx context.Context, project, ref string, change func(P, SaveFunc) error) (P, error) {
	return t.update(ctx, project, ref, txn{}, change)
}

// Conditions are what a change rests on, besides its own record.
type Conditions = []clientv3.Cmp

// UpdateIf is Update, but fails with ErrCondition unless when holds.
func (t *Table[T, P]) UpdateIf(ctx context.Context, project, ref string, when Conditions, change func(P) error) (P, error) {
	return t.update(ctx, project, ref, txn{conditions: when}, func(record P, _ SaveFunc) error { return change(record) })
}

// update also commits the operations of with, and fails with ErrCondition unless its conditions hold.
func (t *Table[T, P]) update(ctx context.Context, project, ref string, with txn, change func(P, SaveFunc) error) (P, error) {
	for {
		kv, err := t.find(ctx, project, ref)
		if err != nil {
			return nil, err
		}
		record, err := t.Parse(kv)
		if err != nil {
			return nil, err
		}
		var stored json.RawMessage
		known, err := json.Marshal(record)
		if err := errors.Join(err, Decode(kv.Key, kv.Value, &stored)); err != nil {
			return nil, err
		}
		before := t.footprint(record)
		also, err := t.edit(ctx, record, known, change)
		if err != nil {
			return nil, err
		}
		for _, condition := range with.conditions {
			also.require(condition, ErrCondition)
		}
		also.ops = append(also.ops, with.ops...)
		value, err := keepUnknown(stored, known, record)
		if err != nil {
			return nil, err
		}
		if err := t.write(ctx, also, before, record, value); !errors.Is(err, errRaced) {
			return record, err
		}
	}
}

// edit applies change to a record whose JSON is known, and returns what must commit with it.
func (t *Table[T, P]) edit(ctx context.Context, record P, known []byte, change func(P, SaveFunc) error) (*txn, error) {
	var also txn
	before := outlineOf(record.Metadata(), record)
	err := change(record, func(key string, value any) {
		also.put(valuePrefix+key, value)
		if saved, ok := value.(eventful); ok {
			also.tell(ctx, saved.event(record.Metadata()))
		}
	})
	if err != nil {
		return nil, err
	}
	after := outlineOf(record.Metadata(), record)
	before.encoded = known
	after.encoded, err = json.Marshal(record)
	t.tellOf(ctx, &also, record, before, after)
	return &also, err
}

// Delete removes an object for good, unless something uses it or check, which
// may be nil, returns an error.
func (t *Table[T, P]) Delete(ctx context.Context, project, ref string, check func(P) error) error {
	for wasFull := false; ; {
		record, err := t.Get(ctx, project, ref)
		if wasFull && api.HasCode(err, api.CodeNotFound) {
			return nil // the attempt that filled etcd was committed
		}
		if err != nil {
			return err
		}
		if check != nil {
			if err := check(record); err != nil {
				return err
			}
		}
		meta := record.Metadata()
		var change txn
		t.move(&change, meta, t.footprint(record), &footprint{})
		change.delete(t.Key(project, meta.ID))
		t.tellOf(ctx, &change, record, outlineOf(meta, record), nil)
		if err := t.explain(ctx, change.commit(ctx, t.etcd), meta); !errors.Is(err, errRaced) {
			return err
		}
		wasFull = change.wasFull
	}
}

// footprint is what a record holds besides its own key.
type footprint struct {
	revision int64
	name     string
	uses     []use
	entries  []string
	// shared is true if other projects may find it by its ID.
	shared bool
}

func (t *Table[T, P]) footprint(record P) *footprint {
	f := &footprint{revision: record.stored().ModRevision, entries: t.entries(record), shared: record.traits().shared}
	if meta := record.Metadata(); meta.DeletedAt.IsZero() {
		f.name = meta.Name
		for _, u := range record.uses() {
			if u.id != "" && !slices.Contains(f.uses, u) {
				f.uses = append(f.uses, u)
			}
		}
	}
	return f
}

// write stores value, which is record and perhaps more.
func (t *Table[T, P]) write(ctx context.Context, change *txn, before *footprint, record P, value any) error {
	if before == nil {
		before = &footprint{}
	}
	meta := record.Metadata()
	t.move(change, meta, before, t.footprint(record))
	key := t.Key(meta.Project, meta.ID)
	change.put(key, value)
	last := len(change.ops) - 1
	encoded := formatFor(record, change.ops[last].ValueBytes())
	change.ops[last].WithValueBytes(encoded)
	// With many more operations, the entries may not fit: see allOps.
	if last < maxOps/2 {
		change.ops[last] = clientv3.OpPut(key, withReceipt(encoded))
	}
	revision, err := change.commitAt(ctx, t.etcd)
	record.stored().ModRevision = revision
	return t.explain(ctx, err, meta)
}

// move adds to change what turns one footprint into another.
func (t *Table[T, P]) move(change *txn, meta *Meta, before, after *footprint) {
	change.require(clientv3.Compare(clientv3.ModRevision(t.Key(meta.Project, meta.ID)), "=", before.revision), errRaced)
	if before.name != after.name {
		if before.name != "" {
			change.delete(t.kind.nameKey(meta.Project, before.name))
		}
		if after.name == "" {
			change.require(absent(usersPrefix(meta.ID)).WithPrefix(), errInUse)
		} else {
			key := t.kind.nameKey(meta.Project, after.name)
			change.require(absent(key), errNameTaken)
			change.put(key, meta.ID)
		}
	}
	for _, u := range before.uses {
		if !slices.Contains(after.uses, u) {
			change.delete(usersPrefix(u.id) + meta.ID)
		}
	}
	for _, u := range after.uses {
		if !slices.Contains(before.uses, u) {
			exists := clientv3.Compare(clientv3.CreateRevision(u.kind.key(meta.Project, u.id)), ">", 0)
			change.require(exists, api.Errorf(api.CodeInvalid, "%v", u.kind.notFound(meta.Project, u.id)))
			change.put(usersPrefix(u.id)+meta.ID, t.kind.name)
		}
	}
	if after.shared {
		change.put(valuePrefix+sharedKey(meta.ID), meta.Project)
	} else if before.shared {
		change.delete(valuePrefix + sharedKey(meta.ID))
	}
	for _, entry := range without(before.entries, after.entries) {
		change.index = append(change.index, clientv3.OpDelete(entry))
	}
	for _, entry := range after.entries {
		if watched(entry) || !slices.Contains(before.entries, entry) {
			change.index = append(change.index, clientv3.OpPut(entry, entryValue))
		}
	}
}

const usesPrefix = "/cairn/uses/"

func usersPrefix(id string) string { return usesPrefix + id + "/" }

// explain names the other objects behind a conflict.
func (t *Table[T, P]) explain(ctx context.Context, err error, meta *Meta) error {
	switch {
	case errors.Is(err, errNameTaken):
		if err := t.CheckName(ctx, meta.Project, meta.Name); err != nil {
			return err
		}
		return api.Errorf(api.CodeUnavailable, "the name %q was taken a moment ago: try again", meta.Name)
	case errors.Is(err, errInUse):
		return api.Errorf(api.CodeInUse, "%s %q is used by %s: change or delete that first", t.kind.name, meta.Name, t.users(ctx, meta))
	}
	return err
}

// CheckName fails if name is taken, so that costly work need not be begun.
func (t *Table[T, P]) CheckName(ctx context.Context, project, name string) error {
	var holder string
	if revision, err := load(ctx, t.etcd, t.kind.nameKey(project, name), &holder); revision == 0 {
		return err
	}
	taken := api.Errorf(api.CodeNameTaken, "project %q already has a %s named %q (%s): choose another name", project, t.kind.name, name, holder)
	taken.ExistingID = holder
	return taken
}

func (t *Table[T, P]) users(ctx context.Context, meta *Meta) string {
	prefix := usersPrefix(meta.ID)
	resp, err := get(ctx, t.etcd, prefix, clientv3.WithPrefix(), clientv3.WithLimit(1))
	var userKind string
	if err != nil || len(resp.Kvs) == 0 || Decode(resp.Kvs[0].Key, resp.Kvs[0].Value, &userKind) != nil {
		return "another object"
	}
	id := strings.TrimPrefix(string(resp.Kvs[0].Key), prefix)
	user := Meta{Name: id}
	_, _ = load(ctx, t.etcd, kind{name: userKind}.key(meta.Project, id), &user) // the ID will do
	if resp.Count > 1 {
		return fmt.Sprintf("%s %q and %d more", userKind, user.Name, resp.Count-1)
	}
	return fmt.Sprintf("%s %q", userKind, user.Name)
}
