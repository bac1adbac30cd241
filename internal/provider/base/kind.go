// Package base is what all of the provider's resources do alike: names and
// labels, validation, time-outs, import, and telling a deleted object from a
// wrong endpoint. A resource is a Kind, which supplies the rest.
package base

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Kind describes a resource. Its model M is a struct whose JSON names are
// attribute names, usually the API's create request with a few more fields.
type Kind[M any] struct {
	// Name follows "cairn_".
	Name        string
	Description string
	// Attributes leaves out id and timeouts, and name, name_prefix and labels,
	// which are added unless the kind is Unnamed.
	Attributes map[string]schema.Attribute
	Unnamed    bool
	// Blocks has one for each nested attribute that a user can write.
	Blocks []Block
	// RunsGuests makes creation warn of emulation.
	RunsGuests bool
	// CreateWait, if set, lengthens the default time-out of creation.
	CreateWait Wait

	// Validate checks a configuration, and need not mind unknown values.
	Validate func(config M) error
	// Plan, if set, adjusts a plan to create or update. An error from it also
	// stops `terraform destroy`, so it must not fail over damage.
	Plan func(context.Context, *Planning[M])

	// Create, Read and Update call Op.Save with what hostd returns.
	Create func(context.Context, *Op[M]) error
	// Read returns hostd's not-found, or ErrGone, for a deleted object.
	Read   func(context.Context, *Op[M]) error
	Update func(context.Context, *Op[M]) error
	// Delete may be nil, if there is nothing to remove.
	Delete func(context.Context, *Op[M]) error
}

// ErrGone is returned by Read for an object of which only a record is left.
var ErrGone = errors.New("it has been deleted, or could not be made")

// Change is a resource before and after.
type Change[M any] struct {
	// Prior is the state, and is zero on creation. Plan is what is wanted, and
	// Config is what was written, the only one with write-only values. Those
	// two are zero on a refresh or a deletion. Unknown values are zero.
	Prior, Plan, Config M

	prior, plan, config tftypes.Value
}

func newChange[M any](prior, plan, config tftypes.Value) (Change[M], error) {
	c := Change[M]{prior: prior, plan: plan, config: config}
	var errs [3]error
	c.Prior, errs[0] = tfvalue.Decode[M](prior)
	c.Plan, errs[1] = tfvalue.Decode[M](plan)
	c.Config, errs[2] = tfvalue.Decode[M](config)
	return c, errors.Join(errs[:]...)
}

// Creating reports whether there is no object yet.
func (c *Change[M]) Creating() bool { return c.prior.IsNull() }

// Changed reports whether an attribute is planned to differ from the state.
// An unknown value counts as different.
func (c *Change[M]) Changed(attribute string) bool {
	return c.Creating() || !tfvalue.Attributes(c.plan)[attribute].Equal(tfvalue.Attributes(c.prior)[attribute])
}

// Configured reports whether an attribute is set, if only to an unknown value.
func (c *Change[M]) Configured(attribute string) bool {
	return !tfvalue.Attributes(c.config)[attribute].IsNull()
}

// Op is one call of Create, Read, Update or Delete.
type Op[M any] struct {
	Change[M]
	Client *client.Client
	// ID is the object's. While Importing, it is whatever the user gave.
	ID          string
	Importing   bool
	Diagnostics *diag.Diagnostics

	clusterID string
	defaults  map[string]tftypes.Value
	// saved is the plan or the state, with all that Save was given.
	saved tftypes.Value
	state *tfsdk.State
}

// Save copies the fields of each object into the attributes of the same name,
// as tfvalue.Merge does. What is saved stays in state even if the call then
// fails, so Create saves before it waits.
func (op *Op[M]) Save(objects ...any) {
	before := tfvalue.Attributes(op.saved)
	for _, object := range objects {
		op.saved = tfvalue.Merge(op.saved, object)
	}
	after := tfvalue.Attributes(op.saved)
	for name, value := range op.defaults {
		if after[name].IsNull() {
			after[name] = value
		}
	}
	// hostd remembers only the prefix that an object was created with.
	if prefix, named := before["name_prefix"]; named && !op.Importing {
		after["name_prefix"] = prefix
	} else if named && !madeFrom(after) {
		after["name_prefix"] = tftypes.NewValue(tftypes.String, nil) // it has been renamed since
	}
	op.saved = tftypes.NewValue(op.saved.Type(), after)
	op.state.Raw = op.saved
}

// SaveResult saves the object that a call returned, unless the call failed.
func (op *Op[M]) SaveResult(object any, err error) error {
	if err == nil {
		op.Save(object)
	}
	return err
}

// Forget takes the object out of state, after a creation that left nothing.
func (op *Op[M]) Forget() { op.state.Raw = tftypes.NewValue(op.saved.Type(), nil) }

// NotFound reports whether err is the object's own cluster saying that there
// is no such object.
func (op *Op[M]) NotFound(err error) bool {
	p, ok := errors.AsType[*api.Problem](err)
	return ok && p.Code == api.CodeNotFound && p.ClusterID == op.clusterID
}

// IfChanged returns the field of an update: value, or nil if the attribute stays.
func IfChanged[M, V any](op *Op[M], attribute string, value V) *V {
	if !op.Changed(attribute) {
		return nil
	}
	return &value
}
