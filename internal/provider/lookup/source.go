// Package lookup is what all of the provider's data sources do alike. None of
// them needs more than a read-only token, or wakes a session.
package lookup

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/datasource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Source describes a data source. Its query Q is a struct whose JSON names are
// those of its arguments.
type Source[Q any] struct {
	// Name follows "cairn_".
	Name        string
	Description string
	Attributes  map[string]schema.Attribute
	// Read returns structs whose fields fill the attributes of the same name.
	Read func(context.Context, *client.Client, Q) ([]any, error)
}

type dataSource[Q any] struct {
	source Source[Q]
	host   *base.Host
}

var _ datasource.DataSourceWithConfigure = (*dataSource[struct{}])(nil)

// New returns the data source that source describes.
func New[Q any](source Source[Q]) datasource.DataSource { return &dataSource[Q]{source: source} }

func (d *dataSource[Q]) Metadata(_ context.Context, _ datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = "cairn_" + d.source.Name
}

func (d *dataSource[Q]) Schema(ctx context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: d.source.Description,
		Attributes:          d.source.Attributes,
		Blocks:              map[string]schema.Block{"timeouts": timeouts.BlockWithOpts(ctx, timeouts.Opts{ReadDescription: base.DescribeTimeout("reading")})},
	}
}

func (d *dataSource[Q]) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.host, _ = req.ProviderData.(*base.Host) // nil until the provider is configured
}

func (d *dataSource[Q]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	err := base.Within(ctx, req.Config.Raw, "read", func(ctx context.Context) (err error) {
		resp.State.Raw, err = d.read(ctx, req.Config.Raw)
		return err
	})
	if err != nil {
		resp.State.Raw = req.Config.Raw
	}
	base.Report(&resp.Diagnostics, "Cannot read "+d.source.Name, err)
}

func (d *dataSource[Q]) read(ctx context.Context, config tftypes.Value) (tftypes.Value, error) {
	query, err := tfvalue.Decode[Q](config)
	if err != nil {
		return config, err
	}
	c, _, err := d.host.Connect(ctx)
	if err != nil {
		return config, err
	}
	objects, err := d.source.Read(ctx, c, query)
	if err != nil {
		return config, err
	}
	result := config
	for _, object := range objects {
		result = tfvalue.Merge(result, object)
	}
	if result, err = tfvalue.FillEmpty(result); err != nil {
		return config, err
	}
	// An argument stays as it was written, even where a result has its name.
	attributes, written := tfvalue.Attributes(result), tfvalue.Attributes(config)
	maps.DeleteFunc(written, func(name string, value tftypes.Value) bool {
		attribute, ok := d.source.Attributes[name]
		return ok && attribute.IsComputed() && value.IsNull()
	})
	maps.Copy(attributes, written)
	return tftypes.NewValue(config.Type(), attributes), nil
}
