package tfvalue

import (
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Validate runs check on a configuration that may have unknown parts.
//
// It checks once with the unknowns absent and once with them present, and
// reports only the faults that arise both times, outside the unknowns
// themselves. Terraform validates again when it knows more.
func Validate[T any](config tftypes.Value, check func(T) error) error {
	var absent decoder
	without, err := decode[T](&absent, config)
	if err != nil {
		return err
	}
	with, err := decode[T](&decoder{standIns: true}, config)
	if err != nil {
		return err
	}
	var v api.Validator
	for _, at := range slices.Sorted(slices.Values(absent.nullElements)) {
		v.Addf(at, "cannot be null: leave it out")
	}
	others := faults(check(with))
	for _, fault := range faults(check(without)) {
		if slices.Contains(others, fault) && !within(fault.Path, absent.unknown) && !within(fault.Path, absent.nullElements) {
			v.Addf(fault.Path, "%s", fault.Message)
		}
	}
	return v.Err()
}

func faults(err error) []api.FieldError {
	if err == nil {
		return nil
	}
	var v api.Validator
	v.Nest("", err)
	return api.ToProblem(v.Err()).Fields
}

func within(at string, parents []string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool {
		return at == parent || strings.HasPrefix(at, parent+".") || strings.HasPrefix(at, parent+"[")
	})
}
