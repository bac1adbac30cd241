package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// A link says that heir holds copies of blobs from origin.
type link struct{ origin, heir packID }

func (l link) name() string { return copiesPrefix + l.origin.String() + "." + l.heir.String() }

// An estate is what a process has learnt about copies of a pack's blobs.
type estate struct {
	heirs []packID
	gone  bool // the pack itself was missing
}

// locate returns where r's blob is known to have moved, or else r.
func (s *Store) locate(ctx context.Context, r ref) ref {
	if known, _ := s.estates.Get(r.pack); known.gone {
		for _, heir := range known.heirs {
			if x, err := s.index(ctx, heir); err == nil {
				if other, ok := x.find(heir, r.hash); ok {
					return other
				}
			}
		}
	}
	return r
}

type noSearch struct{}

// WithoutSearch returns a context for reading what may well have been collected.
// A blob that has moved is still found, but a lost one is not looked for in every pack.
func WithoutSearch(ctx context.Context) context.Context {
	return context.WithValue(ctx, noSearch{}, true)
}

// findCopy offers other copies of r to accept until one is taken: those that a
// link leads to, the cache's, and at last any in the store. If none is, it
// returns cause, unless an outage or a missing key may have hidden one.
func (s *Store) findCopy(ctx context.Context, r ref, level int, cause error, accept func(ref) error) error {
	var outage error
	listed := false
	try := func(id packID) bool {
		if id == r.pack {
			return false
		}
		x, err := s.index(ctx, id)
		if err == nil {
			other, ok := x.find(id, r.hash)
			if !ok {
				return false
			}
			err = accept(other)
			listed = true
		}
		if IsOutage(err) || errors.Is(err, ErrKey) {
			outage = err
		}
		return err == nil
	}
	found := func(heirs []packID) error {
		s.estates.Add(r.pack, estate{heirs, errors.Is(cause, ErrMissing)})
		return nil
	}

	known, _ := s.estates.Get(r.pack)
	if slices.ContainsFunc(known.heirs, try) {
		return found(known.heirs)
	}
	// Collection links each origin straight to its latest heir, so one generation is the rule.
	family := []packID{r.pack}
	for i := 0; i < len(family); i++ {
		heirs, err := s.heirsOf(ctx, family[i])
		if err != nil {
			return err
		}
		heirs = slices.DeleteFunc(heirs, func(id packID) bool { return slices.Contains(family, id) })
		family = append(family, heirs...)
		if slices.ContainsFunc(heirs, try) {
			return found(family[1:])
		}
	}

	if ctx.Value(noSearch{}) != nil {
		return cmp.Or(outage, cause)
	}

	if _, cached := s.fromCache(s.cache, r, level); cached {
		heir, err := s.rescue(ctx, r.pack)
		if err != nil {
			return err
		}
		if try(heir) {
			return found(append(family[1:], heir))
		}
	}

	packs, err := s.listPacks(ctx)
	if err != nil {
		return err
	}
	hasher := blake3.New()
	for _, p := range packs {
		_, _ = hasher.Write(p.id[:]) // it cannot fail
	}
	listing := hash(hasher.Sum(nil))
	if before, _ := s.searched.Get(r); before == listing && outage == nil {
		return cause
	}
	for _, p := range packs {
		if try(p.id) {
			// The link only spares other readers this search.
			_ = s.backend.put(ctx, link{r.pack, p.id}.name(), nil)
			return found(append(family[1:], p.id))
		}
		if outage != nil {
			return outage
		}
	}
	if !listed {
		s.searched.Add(r, listing)
	}
	return cause
}

func (s *Store) heirsOf(ctx context.Context, origin packID) (heirs []packID, err error) {
	objects, err := s.backend.list(ctx, copiesPrefix+origin.String()+".")
	for _, o := range objects {
		if heir, ok := parsePackID(o.name); ok {
			heirs = append(heirs, heir)
		}
	}
	return heirs, err
}

// A packInfo is a pack in a listing.
type packInfo struct {
	id   packID
	size int64
}

func (s *Store) listPacks(ctx context.Context) (packs []packInfo, err error) {
	objects, err := s.backend.list(ctx, packsPrefix)
	for _, o := range objects {
		name, isPack := strings.CutSuffix(o.name, ".pack")
		if id, ok := parsePackID(name); ok && isPack {
			packs = append(packs, packInfo{id, o.size})
		}
	}
	return packs, err
}

// rescue stores, as a new pack, every blob that the cache has of a damaged one.
func (s *Store) rescue(ctx context.Context, origin packID) (packID, error) {
	data, err := readWhole(ctx, s.cache.dir, origin.name())
	if err != nil {
		return packID{}, errors.New("read the cache: " + err.Error())
	}
	key, err := s.currentKey(ctx)
	if err != nil {
		return packID{}, err
	}
	heir := s.salvage(origin, data, key)
	_, err = s.putHeir(ctx, heir, []packID{origin})
	return heir.id, err
}

// salvage finds blobs by their frames, since the pack's index may be lost.
func (s *Store) salvage(origin packID, data []byte, key *dataKey) *packBuilder {
	found := newPackBuilder(nil, key)
	s.salvageSealed(found, origin, data)
	for at := bytes.Index(data, frameMagic); at >= 0; at = bytes.Index(data, frameMagic) {
		data = data[at:]
		frame := data[:frameLength(data)]
		if sum, ok := s.identify(frame); ok {
			found.add(sum, frame)
			data = data[len(frame):]
		} else {
			data = data[1:]
		}
	}
	return found
}

// putHeir writes a pack of copies, and returns its size. Its links come first,
// so that a collection that sees the pack also sees why it is needed.
func (s *Store) putHeir(ctx context.Context, heir *packBuilder, origins []packID) (int64, error) {
	links := make([]link, len(origins))
	for i, origin := range origins {
		links[i] = link{origin, heir.id}
	}
	if err := s.putLinks(ctx, links); err != nil {
		return 0, err
	}
	failpoint.Hit(ctx, PointLinked)
	data := heir.finish()
	if err := s.putPack(ctx, heir, data); err != nil {
		return 0, fmt.Errorf("write pack %s: %w", heir.id, err)
	}
	return int64(len(data)), nil
}

func (s *Store) putLinks(ctx context.Context, links []link) error {
	return s.inParallel(ctx, len(links), func(ctx context.Context, i int) error { return s.backend.put(ctx, links[i].name(), nil) })
}
