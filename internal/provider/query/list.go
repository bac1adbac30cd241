// Package query is the list resources, which `terraform query` reads. A result's
// resource comes from the code that imports it, so the two cannot differ.
package query

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

type pager[T any] interface {
	Pages(context.Context, client.Filter) iter.Seq2[*api.Page[T], error]
}

// kind lists the objects T of one resource.
type kind[T any] struct {
	resource    func() resource.Resource
	description string
	// filters are added to those that every list has.
	filters map[string]schema.Attribute
	from    func(*client.Client) pager[T]
	// selects, if set, applies the kind's own filters.
	selects func(filter, *T) bool
	// hasPoints is true if hostd keeps recovery points in a list of their own.
	hasPoints bool

	host *base.Host
}

var _ interface {
	list.ListResourceWithConfigure
	list.ListResourceWithValidateConfig
} = (*kind[api.Policy])(nil)

func (k *kind[T]) Metadata(ctx context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	k.resource().Metadata(ctx, req, resp)
}

func (k *kind[T]) ListResourceConfigSchema(_ context.Context, _ list.ListResourceSchemaRequest, resp *list.ListResourceSchemaResponse) {
	attributes := commonFilters()
	maps.Copy(attributes, k.filters)
	resp.Schema = schema.Schema{MarkdownDescription: k.description, Attributes: attributes}
}

func (k *kind[T]) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	k.host, _ = req.ProviderData.(*base.Host) // nil until the provider is configured
}

func (k *kind[T]) ValidateListResourceConfig(_ context.Context, req list.ValidateConfigRequest, resp *list.ValidateConfigResponse) {
	base.Report(&resp.Diagnostics, "Invalid filter", tfvalue.Validate(req.Config.Raw, filter.validate))
}

func (k *kind[T]) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	stream.Results = func(push func(list.ListResult) bool) {
		var diags diag.Diagnostics
		var found []api.Meta
		base.Report(&diags, "Cannot list "+base.TypeName(ctx, k.resource()), bounded(ctx, func(ctx context.Context) (err error) {
			found, err = k.find(ctx, req, &diags)
			return err
		}))
		// These go first, since Terraform stops reading at its limit.
		if len(diags) > 0 && !push(list.ListResult{Diagnostics: diags}) {
			return
		}
		for _, object := range found {
			result, exists := k.result(ctx, req, object)
			if exists && !push(result) {
				return
			}
		}
	}
}

// find reads only as many pages as it takes to fill the limit, and to know whether there is more.
func (k *kind[T]) find(ctx context.Context, req list.ListRequest, diags *diag.Diagnostics) (found []api.Meta, _ error) {
	f, err := tfvalue.Decode[filter](req.Config.Raw)
	if err != nil {
		return nil, err
	}
	c, _, err := k.host.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// A hostd of 0.1.0 answers a request for recovery points with the ordinary checkpoints again.
	listed := map[string]bool{}
	for page, err := range k.pages(ctx, c, f) {
		if err != nil {
			return nil, err
		}
		for _, u := range page.Unreadable {
			diags.AddWarning("A record cannot be read", fmt.Sprintf("The list may lack %s %s: %s", u.Kind, u.ID, u.Cause))
		}
		for i := range page.Items {
			object := &page.Items[i]
			meta := any(object).(interface{ Metadata() *api.Meta }).Metadata()
			if listed[meta.ID] || !f.selects(meta) || k.selects != nil && !k.selects(f, object) {
				continue
			}
			if req.Limit > 0 && int64(len(found)) == req.Limit {
				diags.AddWarning("There are more results", fmt.Sprintf(
					"The list of %s stops at %d. To see the rest, raise limit in the list block.", base.TypeName(ctx, k.resource()), req.Limit))
				return found, nil
			}
			found, listed[meta.ID] = append(found, *meta), true
		}
	}
	return found, nil
}

func (k *kind[T]) pages(ctx context.Context, c *client.Client, f filter) iter.Seq2[*api.Page[T], error] {
	return func(yield func(*api.Page[T], error) bool) {
		asked := f.forHostd()
		for page, err := range k.from(c).Pages(ctx, asked) {
			if !yield(page, err) {
				return
			}
		}
		if k.hasPoints && f.IncludeAutomatic {
			asked.Automatic = true
			k.from(c).Pages(ctx, asked)(yield)
		}
	}
}

// result reports false for an object that has been deleted since it was found.
func (k *kind[T]) result(ctx context.Context, req list.ListRequest, object api.Meta) (list.ListResult, bool) {
	result := req.NewListResult(ctx)
	result.DisplayName = object.Name
	result.Diagnostics.Append(result.Identity.SetAttribute(ctx, path.Root("id"), object.ID)...)
	if !req.IncludeResource {
		return result, true
	}
	err := bounded(ctx, func(ctx context.Context) error {
		state, err := k.resource().(base.Importable).Preview(ctx, k.host, object.ID, &result.Diagnostics)
		if err == nil {
			result.Resource.Raw = state
		}
		return err
	})
	base.Report(&result.Diagnostics, fmt.Sprintf("Cannot read %q", object.Name), err)
	return result, !errors.Is(err, base.ErrGone)
}

func bounded(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, base.DefaultTimeout)
	defer cancel()
	return do(ctx)
}
