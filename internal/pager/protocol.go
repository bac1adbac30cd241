package pager

import (
	"errors"
	"fmt"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A control connection carries one request and its response, in JSON. The client
// cancels by hanging up. A pager can outlive the release that started it, so
// requests carry a version.
const protocolVersion = 1

type operation string

const (
	opPing     operation = "ping"
	opShutdown operation = "shutdown"
	opList     operation = "list"
	opOpen     operation = "open"
	opReady    operation = "ready"
	opSeal     operation = "seal"
	opUnseal   operation = "unseal"
	opWatch    operation = "watch"
	opOccupied operation = "occupied"
	opDiscard  operation = "discard"
	opCommit   operation = "commit"
	opStats    operation = "stats"
	opCache    operation = "cache"
	opPending  operation = "pending"
	opClose    operation = "close"
	opAddKeys  operation = "add-keys"

	opHold       operation = "hold"
	opHolds      operation = "holds"
	opNote       operation = "note"
	opCommitHold operation = "commit-hold"
	opRebase     operation = "rebase"
	opRelease    operation = "release"
)

type request struct {
	Version  int       `json:"version"`
	Op       operation `json:"op"`
	Spec     Spec      `json:"spec"`
	Layer    Layer     `json:"layer,omitempty"`
	Watch    Watch     `json:"watch,omitempty"`
	Free     []Range   `json:"free,omitempty"`
	Note     []byte    `json:"note,omitempty"`
	KeyFiles []string  `json:"key_files,omitempty"`
}

type response struct {
	Error     *remoteError      `json:"error,omitempty"`
	IDs       []string          `json:"ids,omitempty"`
	Layer     Layer             `json:"layer,omitempty"`
	Watch     Watch             `json:"watch,omitempty"`
	Occupied  []Range           `json:"occupied,omitempty"`
	Committed Committed         `json:"committed,omitzero"`
	Stats     Stats             `json:"stats,omitzero"`
	Cache     store.CacheCounts `json:"cache,omitzero"`
	Note      []byte            `json:"note,omitempty"`
}

// A remoteError keeps an error's identity across the socket.
type remoteError struct {
	Message string `json:"message"`
	Code    string `json:"code,omitempty"`
}

var errorCodes = map[string]error{
	"not_open":     ErrNotOpen,
	"not_running":  ErrNotRunning,
	"missing":      store.ErrMissing,
	"corrupt":      store.ErrCorrupt,
	"newer_format": store.ErrNewerFormat,
	"key":          store.ErrKey,
}

func (e *remoteError) Error() string { return e.Message }
func (e *remoteError) Unwrap() error { return errorCodes[e.Code] }

// Refused reports whether err is the pager's own answer, and not a failure to reach it.
func Refused(err error) bool {
	_, is := errors.AsType[*remoteError](err)
	return is
}

const socketName = "control"

// socketPath names the control socket through its open directory, whose own path
// may be too long for a socket address.
func socketPath(dir *os.File) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)
}
