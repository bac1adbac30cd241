package server

import (
	"github.com/danielgtaylor/huma/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// TransformSchema lists the codes in the OpenAPI document. As an enum, they
// would make a generated client refuse a later host's errors.
func (*errorResponse) TransformSchema(_ huma.Registry, s *huma.Schema) *huma.Schema {
	s.Properties["code"].Extensions = map[string]any{"x-cairn-codes": api.Codes()}
	return s
}
