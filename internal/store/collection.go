package store

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// The failpoints inside a collection.
const (
	PointCondemning = "collect.condemning" // after each pack is condemned
	PointLinked     = "collect.linked"     // a pack of copies has its links, and is not written yet
	PointCopied     = "collect.copied"     // after each pack of copies
	PointDeleting   = "collect.deleting"   // after each pack is deleted
)

// A Collection is one round of garbage collection. Its caller knows the images
// that are needed and the writers that are at work, and proceeds as follows.
//
//  1. Mark every image that is needed.
//  2. Condemn. A writer that starts after this points at no blob in a condemned
//     pack, except those of the image that it builds on.
//  3. Compact, which copies the marked blobs out of the condemned packs.
//  4. Wait for the writers that had started, and Mark what they have made, as well
//     as any image that a writer may have begun to build on.
//  5. Sweep, which deletes each condemned pack unless step 4 marked more of it.
//  6. Close, whatever has happened.
//
// Collections may overlap, and may stop or stall anywhere. A condemnation is
// lifted only by its author or once the pack is gone, so a late deletion is still
// right. Copies only ever go to a new pack, whose links are written before it, so
// a collection that could delete them also marks them.
//
// It is not safe for concurrent use.
type Collection struct {
	store  *Store
	id     string
	survey *survey
	key    *dataKey // for copies

	packs  map[packID]*usage // what was there at the start; nothing else is deleted
	others map[packID]*usage // packs that are gone, or newer
	heirs  map[packID][]packID
	// foreign holds the condemnations of other collections.
	foreign map[packID][]string

	condemned []packID
	planned   bool
	uncertain bool // a Mark has failed for a reason other than damage
	stored    int64
}

// A usage is what is known to be needed of one pack.
type usage struct {
	size int64
	// walked holds the refs to this pack that have been followed, wherever their blobs are now.
	walked blobSet
	// needed holds the blobs that are to be kept, and origins the other packs whose refs lead to them.
	needed  blobSet
	origins map[packID]bool

	// mustGo has the pack compacted however full it is.
	mustGo bool
	// twinned means that the pack has duplicates, left unmarked on the promise that a new copy will be made.
	twinned bool
	// covered is the value of extent when everything that was needed had been copied, or -1.
	covered int64
	// inDoubt is set from the request to delete the pack until that is known to be durable.
	inDoubt bool
}

func (u *usage) extent() int64 { return u.needed.count + int64(len(u.origins)) }

// Totals describes a collection. Sizes are in bytes.
type Totals struct {
	Packs, DeletedPacks, CompactedPacks int
	SizeBefore, Freed                   int64
}

// BeginCollection lists the store.
func (s *Store) BeginCollection(ctx context.Context) (*Collection, error) {
	c := &Collection{
		store: s, id: rand.Text(),
		packs: map[packID]*usage{}, others: map[packID]*usage{}, heirs: map[packID][]packID{},
	}
	var err error
	// Condemnations come first, so that one whose pack is not listed is of a pack that is gone.
	if c.foreign, err = s.condemnations(ctx); err != nil {
		return nil, err
	}
	packs, err := s.listPacks(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.CheckKeys(ctx); err != nil {
		return nil, err
	}
	// This follows the listing, so that no copy is under an older key than its original.
	if c.key, err = s.currentKey(ctx); err != nil {
		return nil, err
	}
	links, err := s.backend.list(ctx, copiesPrefix)
	if err != nil {
		return nil, err
	}
	if c.survey, err = s.newSurvey(ctx); err != nil {
		return nil, err
	}
	for _, o := range links {
		from, to, _ := strings.Cut(o.name, ".")
		origin, originOK := parsePackID(from)
		if heir, ok := parsePackID(to); ok && originOK {
			c.heirs[origin] = append(c.heirs[origin], heir)
		}
	}
	for _, p := range packs {
		mustGo := len(c.foreign[p.id]) > 0 || len(c.survey.damaged[p.id]) > 0
		c.packs[p.id] = &usage{size: p.size, mustGo: mustGo, covered: -1}
		if len(c.heirs[p.id]) == 0 {
			c.survey.broken[p.id] = nil // there is no other copy to prefer, so its footer would change nothing
		}
	}
	return c, nil
}

// condemnations returns, for each condemned pack, the names of the objects that say so.
func (s *Store) condemnations(ctx context.Context) (map[packID][]string, error) {
	objects, err := s.backend.list(ctx, condemnedPrefix)
	found := map[packID][]string{}
	for _, o := range objects {
		pack, _, _ := strings.Cut(o.name, ".")
		if id, ok := parsePackID(pack); ok {
			found[id] = append(found[id], condemnedPrefix+o.name)
		}
	}
	return found, err
}

func (c *Collection) condemnation(id packID) string {
	return condemnedPrefix + id.String() + "." + c.id
}

// worthless reports whether a third or more of the pack is garbage. Copying the
// rest then writes at most twice what it frees.
func (u *usage) worthless() bool { return u.mustGo || 3*u.needed.packSize() <= 2*u.size }

// Estimate returns what the collection would do with the marks so far.
func (c *Collection) Estimate() (t Totals) {
	for _, u := range c.packs {
		t.count(u, u.worthless())
		if u.worthless() {
			t.Freed -= u.needed.packSize()
			if c.key != nil && u.needed.count > 0 {
				t.Freed -= sealOverhead
			}
		}
	}
	return t
}

func (t *Totals) count(u *usage, deleted bool) {
	t.Packs, t.SizeBefore = t.Packs+1, t.SizeBefore+u.size
	if !deleted {
		return
	}
	t.Freed += u.size
	if u.needed.count == 0 {
		t.DeletedPacks++
	} else {
		t.CompactedPacks++
	}
}

// Condemn chooses the packs to delete, and tells writers.
func (c *Collection) Condemn(ctx context.Context) error {
	c.planned = true
	for id, u := range c.packs {
		if u.worthless() {
			c.condemned = append(c.condemned, id)
		}
	}
	slices.SortFunc(c.condemned, packID.compare)
	err := c.store.inParallel(ctx, len(c.condemned), func(ctx context.Context, i int) error {
		defer failpoint.Hit(ctx, PointCondemning)
		return c.store.backend.put(ctx, c.condemnation(c.condemned[i]), nil)
	})
	for _, id := range c.condemned {
		if u := c.packs[id]; err == nil && u.needed.count == 0 && !u.twinned {
			u.covered = 0
		}
	}
	return err
}

// Sweep deletes the condemned packs of which nothing more is needed, and what was recorded about them.
func (c *Collection) Sweep(ctx context.Context) (t Totals, err error) {
	if c.uncertain {
		return t, errors.New("not everything that is needed could be marked")
	}
	doomed := slices.DeleteFunc(slices.Clone(c.condemned), func(id packID) bool { return c.packs[id].covered != c.packs[id].extent() })
	if err := c.store.requireKeys(ctx, c.condemned); err != nil {
		return t, err
	}
	if err := c.shorten(ctx, doomed); err != nil {
		return t, err
	}
	err = c.store.inParallel(ctx, len(doomed), func(ctx context.Context, i int) error {
		c.packs[doomed[i]].inDoubt = true
		defer failpoint.Hit(ctx, PointDeleting)
		c.store.cache.drop(doomed[i])
		return c.store.backend.remove(ctx, doomed[i].name())
	})
	if err != nil {
		return t, err
	}
	// A deletion must be durable before its condemnation is lifted, or a power cut could undo just the first.
	if dir, local := c.store.backend.(directory); local && len(doomed) > 0 {
		if err := syncDirectory(dir.path(packsPrefix)); err != nil {
			return t, err
		}
	}
	deleted := map[packID]bool{}
	for _, id := range doomed {
		deleted[id], c.packs[id].inDoubt = true, false
	}
	for id, u := range c.packs {
		t.count(u, deleted[id])
	}
	t.Freed -= c.stored
	return t, c.removeAll(ctx, c.obsolete(deleted))
}

// shorten links each origin straight to the packs that stay and have its blobs.
func (c *Collection) shorten(ctx context.Context, doomed []packID) error {
	var missing []link
	for id, u := range c.packs {
		if _, goes := slices.BinarySearchFunc(doomed, id, packID.compare); goes {
			continue
		}
		for origin := range u.origins {
			if !slices.Contains(c.heirs[origin], id) {
				missing = append(missing, link{origin, id})
			}
		}
	}
	return c.store.putLinks(ctx, missing)
}

// obsolete returns the objects that no longer say anything.
func (c *Collection) obsolete(deleted map[packID]bool) (names []string) {
	gone := func(id packID) bool { return deleted[id] || c.packs[id] == nil }
	reachable := map[packID]bool{}
	for _, u := range slices.Concat(slices.Collect(maps.Values(c.packs)), slices.Collect(maps.Values(c.others))) {
		maps.Copy(reachable, u.origins)
	}
	for _, heirs := range c.heirs {
		for _, heir := range heirs {
			reachable[heir] = true
		}
	}
	for origin, heirs := range c.heirs {
		forgotten := gone(origin) && !reachable[origin]
		for _, heir := range heirs {
			// An heir that is merely absent may be about to be written.
			if forgotten || deleted[heir] || gone(heir) && len(c.foreign[heir]) > 0 {
				names = append(names, link{origin, heir}.name())
			}
		}
	}
	for id, offsets := range c.survey.damaged {
		for _, offset := range offsets {
			if deleted[id] || gone(id) && len(c.foreign[id]) > 0 {
				names = append(names, place{id, offset}.damagedName())
			}
		}
	}
	for id, condemnations := range c.foreign {
		if gone(id) {
			names = append(names, condemnations...)
		}
	}
	return names
}

// Close lifts this collection's condemnations.
func (c *Collection) Close(ctx context.Context) error {
	var names []string
	for _, id := range c.condemned {
		// A deletion that failed may yet happen, so its condemnation is left for the next collection.
		if !c.packs[id].inDoubt {
			names = append(names, c.condemnation(id))
		}
	}
	c.condemned = nil
	return c.removeAll(ctx, names)
}

func (c *Collection) removeAll(ctx context.Context, names []string) error {
	return c.store.inParallel(ctx, len(names), func(ctx context.Context, i int) error { return c.store.backend.remove(ctx, names[i]) })
}
