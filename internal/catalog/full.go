package catalog

import (
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// fullError is for a put that etcd had no room for. It may have committed all
// the same. A transaction that only deletes is never refused.
type fullError struct{ error }

func (e fullError) Unwrap() error { return e.error }

func full() error {
	return fullError{api.Errorf(api.CodeUnavailable, "etcd is full: if that lasts, purge sessions and checkpoints, and see hostd's log")}
}

// IsFull reports whether a write failed because etcd has reached its quota.
func IsFull(err error) bool {
	_, ok := errors.AsType[fullError](err)
	return ok
}
