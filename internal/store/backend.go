package store

import (
	"context"
	"errors"
)

const (
	formatName      = "format"
	packsPrefix     = "packs/"
	damagedPrefix   = "damaged/"
	copiesPrefix    = "copies/"
	condemnedPrefix = "condemned/"
)

var errUnreachable = errors.New("the store is unreachable")

// A backend holds named objects. An error wraps [fs.ErrNotExist] or
// [io.ErrUnexpectedEOF] only if the store is there and the object is gone or
// short: those mean damage, and everything else an outage.
type backend interface {
	// readAt fills p.
	readAt(ctx context.Context, name string, p []byte, offset int64) error
	// tail returns up to n bytes from the end of an object, and the object's size.
	tail(ctx context.Context, name string, n int64) ([]byte, int64, error)
	// list returns, sorted, the objects whose names start with a prefix that has one slash.
	list(ctx context.Context, prefix string) ([]object, error)
	// put makes an object appear whole and durable. A name always has the same
	// content, so it is no error if the object exists.
	put(ctx context.Context, name string, data []byte) error
	// remove succeeds if there is no such object.
	remove(ctx context.Context, name string) error
}

// An object is an entry in a listing.
type object struct {
	name string // what follows the prefix
	size int64
}

// readWhole returns a small object.
func readWhole(ctx context.Context, b backend, name string) ([]byte, error) {
	const usual = 4096
	data, size, err := b.tail(ctx, name, usual)
	if err == nil && size > usual {
		data, _, err = b.tail(ctx, name, size)
	}
	return data, err
}
