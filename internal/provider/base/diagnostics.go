package base

import (
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Report adds err, which may be nil, to diags. Each invalid field that it
// names is reported at that attribute.
func Report(diags *diag.Diagnostics, summary string, err error) {
	if err == nil {
		return
	}
	fields := api.ToProblem(err).Fields
	if len(fields) == 0 {
		diags.AddError(summary, err.Error())
	}
	for _, field := range fields {
		if field.Path == "" {
			diags.AddError(summary, field.Message)
			continue
		}
		diags.AddAttributeError(tfvalue.ParsePath(field.Path), summary, field.Path+": "+field.Message)
	}
}

// advise adds the way out to an error from one step of a resource's life.
func advise(err error, typeName, step string) error {
	if p, ok := errors.AsType[*api.Problem](err); ok && step == stepCreate && p.Code == api.CodeNameTaken && p.ExistingID != "" {
		return fmt.Errorf("%w\n\nChoose another name, or use name_prefix. To manage the existing object instead, add this, with the resource's own address:"+
			"\n\n  import {\n    to = %s.NAME\n    id = %q\n  }", err, typeName, p.ExistingID)
	}
	if step == stepDelete && api.HasCode(err, api.CodeInUse) {
		return fmt.Errorf("%w\n\nTerraform deletes an object before it updates what used it. If this plan also changes that user, apply that change first. To replace an object that is in use, give it name_prefix and create_before_destroy", err)
	}
	return err
}

func asError(diags diag.Diagnostics) error {
	var errs []error
	for _, d := range diags.Errors() {
		errs = append(errs, fmt.Errorf("%s: %s", d.Summary(), d.Detail()))
	}
	return errors.Join(errs...)
}
