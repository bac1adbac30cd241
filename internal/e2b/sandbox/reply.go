package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Error is a refusal in E2B's form. Code is its HTTP status.
type Error struct {
	Code      int    `json:"code"`
	Message   string `json:"message"`
	SandboxID string `json:"sandboxId,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with that status.
func Errorf(status int, format string, args ...any) *Error {
	return &Error{Code: status, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses a route that Cairn does not have.
func Unsupported(r *http.Request) error {
	return Errorf(http.StatusNotImplemented, "Cairn does not support E2B's %.16s %.200q: its guide \"Moving from E2B\" says what to use instead", r.Method, r.URL.Path)
}

// ToError gives any error the status under which the SDKs understand it.
func ToError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	p := api.ToProblem(err)
	status := p.Status
	switch {
	case p.Code == api.CodeQuota, p.Code == api.CodeNoCapacity:
		status = http.StatusTooManyRequests
	case p.Code == api.CodeDiskFull:
		status = http.StatusInsufficientStorage
	case p.Code == api.CodeIsDirectory, p.Code == api.CodeNotDirectory:
		status = http.StatusBadRequest
	case p.Code == api.CodePermissionDenied:
		status = http.StatusForbidden
	case status == http.StatusConflict:
		// The SDKs take a 409 to mean that what they asked for was so already.
		status = http.StatusUnprocessableEntity
	}
	return &Error{Code: status, Message: p.Detail}
}

// Reply answers with body as JSON.
func Reply(w http.ResponseWriter, status int, body any) error {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
	return nil
}

// Handler returns an error only if it has not begun its answer.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		refusal := ToError(err)
		_ = Reply(w, refusal.Code, refusal)
	}
}
