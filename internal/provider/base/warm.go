package base

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Warm is the size of a pool. It has no default, so state from before it plans no change.
func Warm() schema.Int64Attribute {
	return schema.Int64Attribute{
		MarkdownDescription: fmt.Sprintf("How many VMs the cluster keeps restored and frozen, ready to become sessions, from 0 to %d. "+
			"A change is made in place, and apply does not wait for the pool to fill.", api.MaxWarm),
		Optional:   true,
		Validators: []validator.Int64{int64validator.Between(0, api.MaxWarm)},
	}
}
