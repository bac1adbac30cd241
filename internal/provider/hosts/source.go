// Package hosts is the cairn_hosts data source.
package hosts

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

type listing struct {
	Hosts []api.Host `json:"hosts"`
}

// NewSource returns the data source.
func NewSource() datasource.DataSource {
	return lookup.New(lookup.Source[listing]{
		Name:        "hosts",
		Description: "Lists the machines that run hostd.",
		Attributes: lookup.Attributes{
			"hosts": lookup.List("The cluster's hosts.", lookup.Attributes{
				"id":          lookup.Text("Its ID."),
				"name":        lookup.Text("Its host name."),
				"version":     lookup.Text("The version of hostd."),
				"vmm":         lookup.Text("`firecracker` or `qemu`."),
				"vmm_version": lookup.Text("The version of that VMM."),
				"emulated":    lookup.Flag("Whether guests run without hardware virtualization, which is not a security boundary."),
				"cpu":         lookup.Text("The kind of processor. With the VMM and its version, it decides which checkpoints the host can run."),
				"cpus":        lookup.Number("The number of processors."),
				"memory_mib":  lookup.Number("Its memory, in MiB."),
				"state":       lookup.Text("`active`, `drained` or `dead`. Only an active host starts VMs."),
				"up":          lookup.Flag("Whether its hostd is in touch with etcd."),
				"started_at":  lookup.Text("When hostd started, in RFC 3339 form."),
			}),
		},
		Read: func(ctx context.Context, c *client.Client, l listing) (_ []any, err error) {
			l.Hosts, err = c.Hosts(ctx)
			return []any{&l}, err
		},
	})
}
