package api

import (
	"errors"
	"fmt"
	"net/http"
)

// Code says what kind of error a Problem is. Codes are stable; details are not.
type Code string

// The codes that the API returns.
const (
	CodeInvalid         Code = "invalid_request"
	CodeUnauthenticated Code = "unauthenticated"
	CodeForbidden       Code = "forbidden"
	CodeNotFound        Code = "not_found"
	CodeNoRoute         Code = "no_such_route"
	CodeNameTaken       Code = "name_taken"
	CodeInUse           Code = "in_use"
	CodeProtected       Code = "deletion_protected"
	CodeWrongState      Code = "wrong_state"
	CodeTooLarge        Code = "too_large"
	CodeKeyReused       Code = "idempotency_key_reused"
	CodeIncompatible    Code = "incompatible"
	CodeDamaged         Code = "damaged"
	CodeStoreKey        Code = "store_key_unavailable"
	CodeNoCapacity      Code = "no_capacity"
	CodeQuota           Code = "quota_exceeded"
	CodeHostNotReady    Code = "host_not_ready"
	CodeGuestFailed     Code = "guest_failed"
	CodeCannotRun       Code = "cannot_run"
	CodeCursorLost      Code = "cursor_lost"
	CodeInternal        Code = "internal"
	CodeUnavailable     Code = "unavailable"
)

// The codes of file operations, which are about the guest and never about its session.
const (
	CodeFileNotFound     Code = "file_not_found"
	CodeWatchNotFound    Code = "watch_not_found"
	CodeFileExists       Code = "file_exists"
	CodeNotDirectory     Code = "not_a_directory"
	CodeIsDirectory      Code = "is_a_directory"
	CodeNotEmpty         Code = "directory_not_empty"
	CodePermissionDenied Code = "permission_denied"
	CodeDiskFull         Code = "disk_full"
)

// Only CodeUnavailable is worth a retry, so it alone has a status that
// clients and proxies retry.
var statuses = map[Code]int{
	CodeInvalid:         http.StatusBadRequest,
	CodeUnauthenticated: http.StatusUnauthorized,
	CodeForbidden:       http.StatusForbidden,
	CodeNotFound:        http.StatusNotFound,
	CodeNoRoute:         http.StatusNotFound,
	CodeNameTaken:       http.StatusConflict,
	CodeInUse:           http.StatusConflict,
	CodeProtected:       http.StatusConflict,
	CodeWrongState:      http.StatusConflict,
	CodeTooLarge:        http.StatusRequestEntityTooLarge,
	CodeKeyReused:       http.StatusUnprocessableEntity,
	CodeIncompatible:    http.StatusConflict,
	CodeDamaged:         http.StatusConflict,
	CodeStoreKey:        http.StatusConflict,
	CodeNoCapacity:      http.StatusConflict,
	CodeQuota:           http.StatusConflict,
	CodeHostNotReady:    http.StatusConflict,
	CodeGuestFailed:     http.StatusUnprocessableEntity,
	CodeCannotRun:       http.StatusUnprocessableEntity,
	CodeCursorLost:      http.StatusGone,
	CodeInternal:        http.StatusInternalServerError,
	CodeUnavailable:     http.StatusServiceUnavailable,

	CodeFileNotFound:     http.StatusNotFound,
	CodeWatchNotFound:    http.StatusNotFound,
	CodeFileExists:       http.StatusConflict,
	CodeNotDirectory:     http.StatusConflict,
	CodeIsDirectory:      http.StatusConflict,
	CodeNotEmpty:         http.StatusConflict,
	CodePermissionDenied: http.StatusConflict,
	CodeDiskFull:         http.StatusConflict,
}

// Problem is an error in the form of RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   Code   `json:"code"`
	Detail string `json:"detail"`
	// Fields lists each invalid part of the request.
	Fields []FieldError `json:"fields,omitempty"`
	// ExistingID is the object that holds a name that is taken.
	ExistingID string `json:"existing_id,omitempty"`
	// ClusterID tells a client whose "not found" this is.
	ClusterID string `json:"cluster_id,omitempty"`
}

// Errorf returns a Problem with the status that belongs to code.
func Errorf(code Code, format string, args ...any) *Problem {
	status := statuses[code]
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Detail }

// HasCode reports whether err is, or wraps, a Problem with the code.
func HasCode(err error, code Code) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}

// ToProblem describes any error. It keeps the code of a wrapped Problem, and
// the whole text of err as the detail.
func ToProblem(err error) *Problem {
	p, ok := errors.AsType[*Problem](err)
	if !ok {
		return Errorf(CodeInternal, "%v", err)
	}
	whole := *p
	whole.Detail = err.Error()
	return &whole
}
