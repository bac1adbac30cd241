package store

import "context"

// CanExtend reports whether it is safe to [Store.Update] an image that nothing
// keeps from collection, and that was derived from root, which is kept. That
// is so if all it has beyond root is in packs that a writer may still point at.
//
// The caller must already count as a writer, in the sense of [Collection].
func (s *Store) CanExtend(ctx context.Context, im, root Image) (bool, error) {
	if im.Size != root.Size || im.root == root.root {
		return im == root, nil
	}
	g, err := s.newGate(ctx)
	if err != nil {
		return false, err
	}
	// One level at a time, so that a node is read only once its pack has passed.
	added, replaced := []ref{im.root}, []ref{root.root}
	for level := s.height(im); level > 0; level-- {
		if ok, err := g.admitsAll(ctx, added); !ok || err != nil {
			return false, err
		}
		if added, replaced, err = s.differingChildren(ctx, added, replaced, level); err != nil {
			if IsDamage(err) {
				err = nil
			}
			return false, err
		}
	}
	return g.admitsAll(ctx, added)
}

// differingChildren compares nodes in pairs. It returns the children of a that b does
// not have in the same position, and, unless those are chunks, what b has there.
func (s *Store) differingChildren(ctx context.Context, a, b []ref, level int) (ofA, ofB []ref, err error) {
	seen := map[packID]bool{}
	for i := range a {
		nodeA, err := s.node(WithoutSearch(ctx), a[i], level)
		if err != nil {
			return nil, nil, err
		}
		nodeB, err := s.node(ctx, b[i], level)
		if err != nil {
			return nil, nil, err
		}
		for j, child := range nodeA {
			switch {
			case child.isZero() || child == nodeB[j]:
			case level > 1:
				ofA, ofB = append(ofA, child), append(ofB, nodeB[j])
			case !seen[child.pack]: // one chunk stands for all in its pack
				ofA, seen[child.pack] = append(ofA, child), true
			}
		}
	}
	return ofA, ofB, nil
}

// A gate decides which packs a new image may point at. It is not safe for concurrent use.
type gate struct {
	*survey
	condemned map[packID][]string
	key       *dataKey // the current one, or nil
}

// newGate lists the condemnations before any footer is read. One is lifted only
// after its pack is deleted or spared, so no deletion can slip between the two.
func (s *Store) newGate(ctx context.Context) (*gate, error) {
	g := new(gate)
	return g, s.inParallel(ctx, 3, func(ctx context.Context, i int) (err error) {
		switch i {
		case 0:
			g.survey, err = s.newSurvey(ctx)
		case 1:
			g.condemned, err = s.condemnations(ctx)
		default:
			g.key, err = s.currentKey(ctx)
		}
		return err
	})
}

// admits refuses a pack under an older key, which a stalled writer may have stored after that key was retired.
func (g *gate) admits(ctx context.Context, id packID) bool {
	return len(g.condemned[id]) == 0 && g.sound(ctx, id) && (g.key == nil || g.keys[id] == g.key.id)
}

func (g *gate) admitsAll(ctx context.Context, refs []ref) (bool, error) {
	var packs []packID
	seen := map[packID]bool{}
	for _, r := range refs {
		if !seen[r.pack] {
			packs, seen[r.pack] = append(packs, r.pack), true
		}
	}
	if err := g.inspect(ctx, packs); err != nil {
		return false, err
	}
	for _, id := range packs {
		if !g.admits(ctx, id) {
			return false, nil
		}
	}
	return true, nil
}
