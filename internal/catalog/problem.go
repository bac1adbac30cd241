package catalog

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// Problem is an error that a record remembers. View makes it an error again.
type Problem struct {
	Title      string       `json:"title"`
	Status     int          `json:"status"`
	Code       api.Code     `json:"code"`
	Detail     string       `json:"detail"`
	Fields     []FieldError `json:"fields,omitempty"`
	ExistingID string       `json:"existing_id,omitempty"`
	ClusterID  string       `json:"cluster_id,omitempty"`
}

// FieldError is one invalid part of a request.
type FieldError struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// ProblemOf describes any error, as api.ToProblem does.
func ProblemOf(err error) *Problem {
	p := api.ToProblem(err)
	return &Problem{
		Title: p.Title, Status: p.Status, Code: p.Code, Detail: p.Detail, ExistingID: p.ExistingID, ClusterID: p.ClusterID,
		Fields: each(p.Fields, func(f api.FieldError) FieldError { return FieldError(f) }),
	}
}

// View returns the problem as the API shows it, or nil if p is nil.
func (p *Problem) View() *api.Problem {
	if p == nil {
		return nil
	}
	return &api.Problem{
		Title: p.Title, Status: p.Status, Code: p.Code, Detail: p.Detail, ExistingID: p.ExistingID, ClusterID: p.ClusterID,
		Fields: each(p.Fields, func(f FieldError) api.FieldError { return api.FieldError(f) }),
	}
}
