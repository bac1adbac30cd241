package template

import (
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

func attributes() map[string]schema.Attribute {
	list := func(description string) schema.Attribute {
		return base.StringList(description+base.Replaces, listplanmodifier.RequiresReplace())
	}
	all := map[string]schema.Attribute{
		"image": schema.StringAttribute{
			MarkdownDescription: "An OCI reference, or `builtin`, a small BusyBox system that needs no registry. A tag is resolved once. Credentials come from `docker login` where Terraform runs, and never reach state. Give this, `image_archive` or `dockerfile`." + base.Replaces,
			Optional:            true,
			PlanModifiers:       []planmodifier.String{stringplanmodifier.RequiresReplace()},
		},
		"image_archive":        base.Text("A local root filesystem tar, `docker save` file or OCI layout (a directory or a tar) to upload. A tar may be compressed. Its content is tracked, so changing it replaces the template and moving it does not."),
		"image_archive_sha256": schema.StringAttribute{MarkdownDescription: "The SHA-256 of `image_archive`.", Computed: true},
		"build_policy_id":      base.Text("What the guest may reach during the build, where writes that need a ledger are refused. With no policy it reaches nothing. A change rebuilds nothing.", base.MustBeID()),
		"build_timeout":        base.Text(fmt.Sprintf("How long the build may take before hostd ends it. Defaults to `%s`. A change rebuilds nothing.", api.DefaultBuildTimeout), base.SameDuration()),
		"shared":               base.Flag("Lets every project read the template and start sessions from it, and so see all that is in it. Only this project can change it. Defaults to `false`."),
		"warm":                 base.Warm(),
		"vcpus":                size("Virtual CPUs.", api.DefaultVCPUs),
		"memory_mib":           size("Memory, in MiB.", api.DefaultMemoryMiB),
		"disk_mib":             size("The size of the disk, in MiB. It is sparse, so only what is written takes space.", api.DefaultDiskMiB),
		"env": base.StringMap("Environment variables for the workload and for every command. The guest can read them, so keep credentials in a `cairn_secret`."+base.Replaces,
			mapplanmodifier.RequiresReplace()),
		"files":      base.ObjectMap("Each file's key is its path.", fileAttributes()),
		"setup":      list("Shell commands that run once, as root and in order, when the files are in place."),
		"start":      list("The workload, as an argument list. It starts during the build, as the image's user, and is already running in every session."),
		"on_restore": list("An argument list that runs after each restore, before the guest can reach the outside. A fork copies each process's random state, and this is the place to renew it."),
		"ready": schema.SingleNestedAttribute{
			Optional:   true,
			Attributes: readyAttributes(),
		},
		"digest":       base.Fact("The digest of the snapshot."),
		"image_digest": base.Fact("The digest of the image that it was built from. For a Dockerfile, that is the one that its target begins with."),
	}
	maps.Copy(all, dockerfileAttributes())
	return all
}

var blocks = []base.Block{
	{Name: "file", Attribute: "files", Key: "path", KeyDescription: "Its absolute path in the guest.", Description: "A file to place in the guest, byte for byte." + base.Replaces},
	{Name: "ready_when", Attribute: "ready", Description: "When the workload can be captured. Give one block at most, with `command` or `port`." + base.Replaces},
}

func size(description string, byDefault int64) schema.Attribute {
	return schema.Int64Attribute{
		MarkdownDescription: fmt.Sprintf("%s Defaults to %d.%s", description, byDefault, base.Replaces),
		Optional:            true,
		Computed:            true,
		Default:             int64default.StaticInt64(byDefault),
		// The API would take 0 to mean the default.
		Validators:    []validator.Int64{int64validator.NoneOf(0)},
		PlanModifiers: []planmodifier.Int64{int64planmodifier.RequiresReplace()},
	}
}

func fileAttributes() map[string]schema.Attribute {
	permissions := func(mode string) uint32 {
		bits, _ := api.File{Mode: mode}.Permissions() // already validated
		return bits
	}
	return map[string]schema.Attribute{
		"content": base.Text(fmt.Sprintf("The file's text. A template's files can hold %d KiB of `content` in all.", api.MaxInlineBytes>>10)),
		"source":  base.Text("A local file to upload instead. Its content is tracked, so editing it replaces the template and moving it does not."),
		"mode":    base.Text("Permissions in octal. Defaults to `0644`.", base.Equivalent(permissions)),
		"sha256":  schema.StringAttribute{MarkdownDescription: "The SHA-256 of `source`.", Computed: true},
	}
}

func readyAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"command": schema.ListAttribute{
			MarkdownDescription: "An argument list that is tried until it exits with 0.",
			ElementType:         types.StringType,
			Optional:            true,
			PlanModifiers:       []planmodifier.List{base.SameLines{}},
		},
		"port":    schema.Int64Attribute{MarkdownDescription: "A port in the guest that must accept a connection.", Optional: true},
		"path":    base.Text("With `port`, a path whose GET must be answered with a status below 400."),
		"timeout": base.Text(fmt.Sprintf("How long to keep trying. Defaults to `%s`.", api.DefaultReadyTimeout), base.SameDuration()),
	}
}
