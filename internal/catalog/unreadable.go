package catalog

import (
	"context"
	"errors"
	"path"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// DeleteUnreadable removes a record that is damaged, with its name, its uses and
// its entries in the index, and returns its ID. It refuses one that can be read,
// that has a newer format, or that something uses.
func (t *Table[T, P]) DeleteUnreadable(ctx context.Context, project, ref string) (id string, _ error) {
	for {
		kv, err := t.find(ctx, project, ref)
		if err != nil {
			return "", err
		}
		_, err = t.Parse(kv)
		if err == nil {
			err = api.Errorf(api.CodeWrongState, "%s %q is not damaged: delete it in the usual way", t.kind.name, ref)
		}
		if !api.HasCode(err, api.CodeDamaged) {
			return "", err
		}
		id = path.Base(string(kv.Key))
		change, err := t.removal(ctx, project, id)
		if err != nil {
			return "", err
		}
		change.require(clientv3.Compare(clientv3.ModRevision(string(kv.Key)), "=", kv.ModRevision), errRaced)
		change.require(absent(usersPrefix(id)).WithPrefix(), errInUse)
		change.tell(ctx, Event{Type: t.kind.name + "." + t.kind.verb(&outline{}, nil), Project: project, ObjectID: id, Data: map[string]string{"damaged": "true"}})
		meta := P(new(T)).Metadata()
		meta.Project, meta.ID, meta.Name = project, id, ref
		err = t.explain(ctx, change.commit(ctx, t.etcd), meta)
		if !errors.Is(err, errRaced) {
			return id, err
		}
	}
}

// removal deletes a record and all that leads to it. The record cannot say what that is, so it searches.
func (t *Table[T, P]) removal(ctx context.Context, project, id string) (*txn, error) {
	var change txn
	change.delete(t.Key(project, id))
	if t.kind == kindTemplate {
		change.delete(valuePrefix + sharedKey(id))
	}
	for _, prefix := range []string{t.kind.nameKey(project, ""), usesPrefix, t.kind.indexPrefix() + project + "/", t.kind.indexPrefix() + "*/"} {
		for kv, err := range t.walker.each(ctx, under(prefix)) {
			switch {
			case err != nil:
				return nil, err
			case !leadsTo(kv, id):
			case IsIndexKey(prefix):
				change.index = append(change.index, clientv3.OpDelete(string(kv.Key)))
			default:
				change.delete(string(kv.Key))
			}
		}
	}
	return &change, nil
}

func leadsTo(kv *mvccpb.KeyValue, id string) bool {
	return strings.HasSuffix(string(kv.Key), "/"+id) || strings.Contains(string(kv.Value), `"`+id+`"`)
}
