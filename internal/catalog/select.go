package catalog

import (
	"context"
	"encoding/base64"
	"iter"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// PageSize is the most records that one page of a list holds.
	PageSize = 200
	// pageEffort is the most records that are looked at to fill a page.
	pageEffort = 5 * PageSize
)

// Select ranges over the records that q selects, and stops after an error. A
// record that cannot be read may be one of them, so each such record in q's
// project is given to unreadable, which may be nil.
//
// What a host of 0.1.0 has just written may be missed until FollowIndex has seen it.
func (t *Table[T, P]) Select(ctx context.Context, q Query, unreadable func(id string, err error)) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		for r, err := range t.rows(ctx, q, "", PageSize) {
			if r.damage != nil && unreadable != nil {
				unreadable(r.id(), r.damage)
			}
			if (err != nil || r.record != nil) && !yield(r.record, err) {
				return
			}
		}
	}
}

// Readable selects all of a project's records, or every project's if project is empty.
func (t *Table[T, P]) Readable(ctx context.Context, project string, unreadable func(id string, err error)) iter.Seq2[P, error] {
	return t.Select(ctx, Query{Project: project}, unreadable)
}

// All is Readable, for a caller to whom a record that cannot be read is an error.
func (t *Table[T, P]) All(ctx context.Context, project string) iter.Seq2[P, error] {
	return func(yield func(P, error) bool) {
		for r, err := range t.rows(ctx, Query{Project: project}, "", PageSize) {
			if err == nil {
				err = r.damage
			}
			if !yield(r.record, err) || err != nil {
				return
			}
		}
	}
}

// Page returns up to limit of the records that q selects, from where cursor
// says. Where few match, it may have fewer, or none, and still a next cursor.
func (t *Table[T, P]) Page(ctx context.Context, q Query, cursor string, limit int) (page api.Page[P], _ error) {
	position, err := parseCursor(q, cursor)
	if err != nil {
		return page, err
	}
	seen := 0
	// One more than the limit shows whether there is a next page.
	for r, err := range t.rows(ctx, q, position, limit+1) {
		if err != nil {
			return page, err
		}
		if r.position != "" {
			if len(page.Items) == limit || seen == pageEffort {
				if !q.newestFirst() {
					position = strings.TrimPrefix(position, q.Project+"/") // as hosts of 0.1.0 give and take it
				}
				page.NextCursor = base64.RawURLEncoding.EncodeToString([]byte(position))
				break
			}
			position = r.position
			seen++
		}
		if r.damage != nil {
			page.Unreadable = append(page.Unreadable, api.Unreadable{Kind: t.kind.name, ID: r.id(), Cause: r.damage.Error()})
		}
		if r.record != nil {
			page.Items = append(page.Items, r.record)
		}
	}
	return page, nil
}

func parseCursor(q Query, cursor string) (position string, _ error) {
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	position = string(decoded)
	slashes := 1
	if q.newestFirst() {
		slashes = 2
	} else if q.Project != "" && cursor != "" {
		position = q.Project + "/" + position
	}
	if err != nil || cursor != "" && strings.Count(position, "/") != slashes {
		return "", api.Errorf(api.CodeInvalid, "cursor %q did not come from this list: start again without it", cursor)
	}
	return position, nil
}

// A row is a place that was looked at. It has a record that matches, or damage, or neither.
type row[P any] struct {
	// position is empty for damage that has no place in the order.
	position string
	address  string
	record   P
	damage   error
}

func (r row[P]) id() string { return r.address[strings.IndexByte(r.address, '/')+1:] }

// visit is given rows until it returns false.
type visit[P any] func(row[P]) bool

// rows ranges over q's rows beyond a position, and reads size at a time. It stops after an error.
func (t *Table[T, P]) rows(ctx context.Context, q Query, position string, size int) iter.Seq2[row[P], error] {
	return func(yield func(row[P], error) bool) {
		each := func(r row[P]) bool { return yield(r, nil) }
		list, err := t.usableList(ctx, q)
		switch {
		case err != nil:
		case list != "":
			err = t.indexRows(ctx, q, list, position, size, each)
		case q.newestFirst():
			err = t.sortedRows(ctx, q, position, each)
		default:
			err = t.tableRows(ctx, q, q.within(t.Prefix(), position), size, each)
		}
		if err != nil {
			yield(row[P]{}, err)
		}
	}
}

// usableList is empty unless the index has a list for q, and has been built.
func (t *Table[T, P]) usableList(ctx context.Context, q Query) (string, error) {
	list := t.kind.list(q)
	if list == "" {
		return "", nil
	}
	mark, err := get(ctx, t.etcd, markKey, clientv3.WithCountOnly())
	if err != nil || mark.Count == 0 {
		return "", err
	}
	return list, nil
}

func (t *Table[T, P]) row(q Query, kv *mvccpb.KeyValue) row[P] {
	r := row[P]{address: address(string(kv.Key))}
	record, err := t.Parse(kv)
	if err != nil {
		r.damage = err
	} else if t.matches(q, record) {
		r.record = record
	}
	return r
}

// tableRows reads the records themselves, which are in the order of IDs.
func (t *Table[T, P]) tableRows(ctx context.Context, q Query, s span, size int, each visit[P]) error {
	for page, err := range t.walker.pages(ctx, s, size) {
		if err != nil {
			return err
		}
		for _, kv := range page {
			r := t.row(q, kv)
			r.position = r.address
			if !each(r) {
				return nil
			}
		}
	}
	return nil
}

// sortedRows gives the newest first with no index, by reading every record.
func (t *Table[T, P]) sortedRows(ctx context.Context, q Query, position string, each visit[P]) error {
	var rows []row[P]
	err := t.tableRows(ctx, q, under(t.prefixOf(q.Project)), PageSize, func(r row[P]) bool {
		r.position = ""
		if r.record != nil {
			r.position = t.position(r.record, true)
		}
		if r.position > position || r.damage != nil && position == "" {
			rows = append(rows, r)
		}
		return true
	})
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b row[P]) int { return strings.Compare(a.position, b.position) })
	for _, r := range rows {
		if !each(r) {
			break
		}
	}
	return nil
}

// indexRows follows a list's entries to their records.
func (t *Table[T, P]) indexRows(ctx context.Context, q Query, list, position string, size int, each visit[P]) error {
	reported := map[string]bool{}
	if position == "" {
		unreadable := t.kind.clusterList(termUnreadable)
		for e, err := range t.follow(ctx, Query{Project: q.Project}.within(unreadable, ""), PageSize) {
			if err != nil {
				return err
			}
			if e.record == nil {
				continue
			}
			r := t.row(q, e.record)
			reported[r.address] = r.damage != nil
			if r.damage != nil && !each(r) {
				return nil
			}
		}
	}
	for e, err := range t.follow(ctx, q.within(list, position), size) {
		if err != nil {
			return err
		}
		var r row[P]
		if e.record != nil && !reported[address(e.key)] {
			r = t.row(q, e.record)
		}
		r.position = strings.TrimPrefix(e.key, list)
		if r.record != nil && t.position(r.record, q.newestFirst()) != r.position {
			r.record = nil // it has another entry, in the right place
		}
		if !each(r) {
			return nil
		}
	}
	return nil
}

// An entry is a key of the index, and the record that it leads to, if there is one.
type entry struct {
	key    string
	record *mvccpb.KeyValue
}

func (t *Table[T, P]) follow(ctx context.Context, s span, size int) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for page, err := range t.walker.pages(ctx, s, size, clientv3.WithKeysOnly()) {
			keys := make([]string, len(page))
			for i, kv := range page {
				keys[i] = t.Prefix() + address(string(kv.Key))
			}
			var records []*mvccpb.KeyValue
			if err == nil {
				records, err = getEach(ctx, t.etcd, keys)
			}
			if err != nil {
				yield(entry{}, err)
				return
			}
			for i, record := range records {
				if !yield(entry{string(page[i].Key), record}, nil) {
					return
				}
			}
		}
	}
}
