package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// shelfActions is about how many actions' postings a full shelf has. It is part of the format.
	shelfActions = 256
	// maxShelvingBytes keeps a commit well within what etcd takes.
	maxShelvingBytes = 512 << 10
)

// shelfDigits is how many digits of a term name its shelf, for a posting that begins at
// seq. A longer family thus has more shelves, not larger ones, and no posting ever moves.
func shelfDigits(seq uint64) int {
	digits := 1
	for end := uint64(16 * shelfActions); seq > end && digits < 8; end *= 16 {
		digits++
	}
	return digits
}

func shelfKey(family string, t term, digits int) string {
	return fmt.Sprintf("%sshelves/%s/%0*x", root, family, digits, t.shelf>>(32-4*digits))
}

func readShelf(kv *mvccpb.KeyValue, visit func(posting)) error {
	data, err := decodeBytes(kv)
	if err != nil {
		return err
	}
	if err := eachPosting(data, visit); err != nil {
		return api.Errorf(api.CodeDamaged, "the record %s is damaged: %v", kv.Key, err)
	}
	return nil
}

// shelving is postings that are yet to be stored, by their shelves' keys.
type shelving map[string]shelf

func (s shelving) add(actions []*leaving) {
	for t, p := range postingsOf(actions) {
		key := shelfKey(actions[0].FamilyID, t, shelfDigits(p.from))
		s[key] = append(s[key], p)
	}
}

// shelve stores postings. It must come before their segment, since a search trusts
// the shelves up to the frontier. Only a move writes them, so commit guards them too.
func (m *move) shelve(ctx context.Context, added shelving) error {
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(added)), batch) {
		kvs, err := m.l.read(ctx, keys...)
		if err != nil {
			return err
		}
		var ops []clientv3.Op
		size := 0
		for i, key := range keys {
			var s shelf
			if err := readShelf(kvs[i], func(p posting) { s = append(s, p) }); err != nil {
				return err
			}
			for _, p := range added[key] {
				s = s.with(p)
			}
			op := put(key, s.encode())
			ops, size = append(ops, op), size+len(op.ValueBytes())
			if size < maxShelvingBytes && i < len(keys)-1 {
				continue
			}
			if err := m.commit(ctx, m.frontier, nil, ops); err != nil {
				return err
			}
			ops, size = nil, 0
		}
	}
	return nil
}

// postings returns, for each term, its postings among a family's archived actions up to last.
func (l *Ledger) postings(ctx context.Context, last ref, terms []term) ([][]posting, error) {
	var keys []string
	levels := shelfDigits(last.Seq)
	for _, t := range terms {
		for level := range levels {
			keys = append(keys, shelfKey(last.Family, t, level+1))
		}
	}
	var kvs []*mvccpb.KeyValue
	for part := range slices.Chunk(keys, batch) {
		more, err := l.read(ctx, part...)
		if err != nil {
			return nil, err
		}
		kvs = append(kvs, more...)
	}
	found := make([][]posting, len(terms))
	for n, kv := range kvs {
		i := n / levels
		err := readShelf(kv, func(p posting) {
			if p.tag == terms[i].tag && p.from <= last.Seq {
				p.to = min(p.to, last.Seq+1)
				found[i] = append(found[i], p)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
