package store

import (
	"context"
	"errors"
)

// ChangedBytes returns the size of the chunks in which two images differ. The
// shorter counts as padded with zeros. It reads only nodes that differ.
func (s *Store) ChangedBytes(ctx context.Context, a, b Image) (int64, error) {
	if err := errors.Join(a.validate(), b.validate()); err != nil {
		return 0, err
	}
	return s.differ(ctx, subtree{a.root, s.height(a)}, subtree{b.root, s.height(b)}, max(a.Size, b.Size))
}

type subtree struct {
	ref
	level int
}

// differ compares two subtrees that start size bytes before the end of the longer image.
func (s *Store) differ(ctx context.Context, a, b subtree, size int64) (int64, error) {
	if a.hash == b.hash {
		return 0, nil
	}
	level := max(a.level, b.level)
	if level == 0 {
		return min(size, s.chunkSize), nil
	}
	childOfA, err := s.children(ctx, a, level)
	if err != nil {
		return 0, err
	}
	childOfB, err := s.children(ctx, b, level)
	if err != nil {
		return 0, err
	}
	var total int64
	for i := 0; i < fanout && size > 0; i, size = i+1, size-span(level-1)*s.chunkSize {
		n, err := s.differ(ctx, childOfA(i), childOfB(i), size)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// children views t as a node at the given level. A lower tree is that node's first child.
func (s *Store) children(ctx context.Context, t subtree, level int) (func(int) subtree, error) {
	if t.level < level {
		lifted := [fanout]subtree{t}
		return func(i int) subtree { return lifted[i] }, nil
	}
	n, err := s.node(ctx, t.ref, level)
	return func(i int) subtree { return subtree{n[i], level - 1} }, err
}
