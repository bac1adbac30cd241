package store

import "context"

// Occupied calls each, in rising order, with the number of every chunk of the image
// that is wanted and is not zeros. wanted reports whether any chunk from first up
// to end is. It reads no chunk, and only the nodes above those that are wanted.
func (s *Store) Occupied(ctx context.Context, im Image, wanted func(first, end int64) bool, each func(number int64)) error {
	var walk func(r ref, level int, first int64) error
	walk = func(r ref, level int, first int64) error {
		if level == 0 {
			each(first)
			return nil
		}
		n, err := s.node(ctx, r, level)
		if err != nil {
			return err
		}
		children, width := *n, span(level-1)
		for i := range children {
			if start := first + int64(i)*width; !wanted(start, start+width) {
				children[i] = ref{}
			}
		}
		if level > 1 {
			err = s.loadNodes(ctx, children[:], level-1)
		}
		for i, child := range children {
			if err == nil && !child.isZero() {
				err = walk(child, level-1, first+int64(i)*width)
			}
		}
		return err
	}
	return walk(im.root, s.height(im), 0)
}
