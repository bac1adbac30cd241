package catalog

import (
	"context"
	"fmt"
	"iter"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A Root is an image that a record keeps from collection.
type Root struct {
	// Owner names the record for a person.
	Owner string
	Image store.Image
	// Optional is true if nothing is harmed by the image's loss.
	Optional bool
}

// A Holder is a kind of record that has roots.
type Holder struct {
	Prefix string
	Roots  func(*mvccpb.KeyValue) ([]Root, error)
}

// Holders returns every kind of record in this package that refers to the store.
func (c *Catalog) Holders() []Holder {
	return append(c.projectHolders(), Holder{logsPrefix, logRoots})
}

// chargedHolders returns the records that count towards a project's storage quota.
func (c *Catalog) chargedHolders(project string) []Holder {
	holders := c.projectHolders()
	for i := range holders {
		holders[i].Prefix += project + "/"
	}
	return holders
}

func (h Holder) uploads() bool { return strings.HasPrefix(h.Prefix, uploadPrefix) }

// projectHolders returns those whose keys go on with a project's name.
func (c *Catalog) projectHolders() []Holder {
	return []Holder{
		snapshotHolder(c.Templates, func(t *Template) *snapshot.Snapshot { return t.Snapshot }),
		snapshotHolder(c.Sessions, func(s *Session) *snapshot.Snapshot { return &s.Snapshot }),
		snapshotHolder(c.Checkpoints, func(c *Checkpoint) *snapshot.Snapshot { return &c.Snapshot }, (*Checkpoint).base),
		{uploadPrefix, uploadRoots},
	}
}

func snapshotHolder[T any, P Record[T]](table *Table[T, P], snapshots ...func(P) *snapshot.Snapshot) Holder {
	return Holder{table.Prefix(), func(kv *mvccpb.KeyValue) (roots []Root, _ error) {
		record, err := table.Parse(kv)
		if err != nil {
			return nil, err
		}
		meta := record.Metadata()
		owner := fmt.Sprintf("%s %q (%s) of project %q", table.Kind(), meta.Name, meta.ID, meta.Project)
		for _, of := range snapshots {
			if s := of(record); s != nil {
				roots = append(roots, []Root{{owner, s.Memory, false}, {owner, s.Disk, false}, {owner, s.State, false}, {owner, s.WorkingSet, true}}...)
			}
		}
		return roots, nil
	}}
}

// Roots ranges over a holder's roots at a revision, or the latest if that is 0. It stops after an error.
func (c *Catalog) Roots(ctx context.Context, holder Holder, revision int64) iter.Seq2[Root, error] {
	return func(yield func(Root, error) bool) {
		for kv, err := range scan(ctx, c.Etcd, holder.Prefix, revision) {
			var roots []Root
			if err == nil {
				roots, err = holder.Roots(kv)
			}
			if err != nil {
				yield(Root{}, err)
				return
			}
			for _, root := range roots {
				if !yield(root, nil) {
					return
				}
			}
		}
	}
}
