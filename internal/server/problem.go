package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const problemType = "application/problem+json"

// errorResponse is an api.Problem as huma wants its errors.
type errorResponse struct{ api.Problem }

func (p *errorResponse) GetStatus() int          { return p.Status }
func (*errorResponse) ContentType(string) string { return problemType }

// huma makes its own errors, for requests that it cannot parse, through this variable.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		switch {
		case status == http.StatusRequestEntityTooLarge:
			return &errorResponse{*api.Errorf(api.CodeTooLarge, "%s", message)}
		case status >= http.StatusInternalServerError:
			return &errorResponse{*api.Errorf(api.CodeInternal, "%s", message)}
		}
		var v api.Validator
		for _, cause := range causes {
			// The value is left out, since it may be a secret.
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				v.Addf(strings.TrimPrefix(detail.Location, "body."), "%s", detail.Message)
			}
		}
		if v.Err() == nil {
			v.Addf("", "%s", message)
		}
		return &errorResponse{*api.ToProblem(v.Err())}
	}
}

func (s *server) problem(err error) *errorResponse {
	p := api.ToProblem(err)
	switch {
	case p.Code != api.CodeInternal:
	case errors.Is(err, store.ErrKey):
		p = api.Errorf(api.CodeStoreKey, "%v", err)
	case errors.Is(err, store.ErrMissing), errors.Is(err, store.ErrCorrupt):
		p = api.Errorf(api.CodeDamaged, "%v", err)
	case errors.Is(err, context.Canceled):
		p = api.Errorf(api.CodeUnavailable, "%v", err)
	default:
		s.Log.Error("request failed", "error", err)
	}
	p.ClusterID = s.Info.ClusterID
	return &errorResponse{*p}
}

func (s *server) writeError(w http.ResponseWriter, err error) {
	p := s.problem(err)
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the caller has gone
}
