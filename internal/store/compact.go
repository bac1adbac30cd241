package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/zeebo/blake3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// Compact copies what is needed of the condemned packs into new ones. A pack
// whose needed blobs do not all verify stays. After an error, such as a full
// disk, Sweep can still delete the packs that it has dealt with or that hold only garbage.
func (c *Collection) Compact(ctx context.Context) error {
	m := mover{Collection: c}
	m.reset(nil)
	var twinned []*usage
	complete := true
	for _, id := range c.condemned {
		u := c.packs[id]
		if u.needed.count > 0 {
			if err := m.move(ctx, id, u); IsDamage(err) {
				complete = complete && !u.mustGo
				continue
			} else if err != nil {
				return err
			}
		}
		if u.twinned {
			twinned = append(twinned, u)
		} else {
			m.sources = append(m.sources, u)
		}
	}
	if complete {
		m.sources = append(m.sources, twinned...)
	}
	return m.flush(ctx)
}

// A mover fills one new pack after another.
type mover struct {
	*Collection
	heir    *packBuilder
	frames  map[hash]bool   // in heir, by the hash of their bytes
	origins map[packID]bool // of the blobs in heir
	sources []*usage        // the packs that can go once heir is written
}

func (m *mover) reset(buf []byte) {
	m.heir, m.frames, m.origins, m.sources = newPackBuilder(buf, m.key), map[hash]bool{}, map[packID]bool{}, nil
}

// move keeps a pack's blobs together and in order, so that they stay one link and one read away.
func (m *mover) move(ctx context.Context, id packID, u *usage) error {
	data, index, err := m.store.readPackWhole(ctx, id)
	if err != nil {
		return err
	}
	blobs := slices.DeleteFunc(slices.Collect(index.refs(id)), func(r ref) bool { return !u.needed.has(r) })
	slices.SortFunc(blobs, func(a, b ref) int { return cmp.Compare(a.offset, b.offset) })
	if int64(len(blobs)) != u.needed.count {
		return packError(id, errMismatch)
	}
	if err := m.store.verifyBlobs(ctx, data, blobs); err != nil {
		return err
	}
	if len(m.heir.data)+int(u.needed.bytes) > targetPackSize || len(m.heir.blobs)+len(blobs) > targetPackBlobs {
		if err := m.flush(ctx); err != nil {
			return err
		}
	}
	var buf []byte
	for _, r := range blobs {
		frame, err := m.store.unseal(data[r.offset:][:r.length], r.place, &buf)
		if err != nil {
			return packError(id, err)
		}
		if sum := hash(blake3.Sum256(frame)); !m.frames[sum] {
			m.frames[sum] = true
			m.heir.add(r.hash, frame)
		}
	}
	m.origins[id] = true
	maps.Copy(m.origins, u.origins)
	return nil
}

func (m *mover) flush(ctx context.Context) error {
	if len(m.heir.blobs) > 0 {
		size, err := m.store.putHeir(ctx, m.heir, slices.Collect(maps.Keys(m.origins)))
		if err != nil {
			return err
		}
		m.stored += size
		failpoint.Hit(ctx, PointCopied)
	}
	for _, u := range m.sources {
		u.covered = u.extent()
	}
	m.reset(m.heir.data)
	return nil
}
