package gateway

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// BuildSession returns what stands for a template's build in an Attachment that
// has Build set, and in CommandEnv. Its egress log goes by the template's ID.
func BuildSession(t *catalog.Template) *catalog.Session {
	return &catalog.Session{Meta: t.Meta, FamilyID: t.ID, PolicyID: t.BuildPolicyID}
}
