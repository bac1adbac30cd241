package bundle

import (
	"fmt"
	"io"
	"testing"
)

type brokenStore struct{}

func (brokenStore) ReadAt([]byte, int64) (int, error) {
	return 0, fmt.Errorf("fetch a pack: %w", io.EOF)
}

func TestAStoreThatBreaksOffIsNotTakenForAnEmptyContext(t *testing.T) {
	if _, err := OpenContext(t.Context(), io.NewSectionReader(brokenStore{}, 0, 4096)); err == nil {
		t.Error("a context that could not be read was opened")
	}
}
