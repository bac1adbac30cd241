package restore

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

func attributes() map[string]schema.Attribute {
	target := func(description string) schema.Attribute {
		return schema.StringAttribute{
			MarkdownDescription: description + " Changing it alone rolls nothing back.",
			Required:            true,
			PlanModifiers:       []planmodifier.String{base.MustBeID()},
		}
	}
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{MarkdownDescription: description, Computed: true}
	}
	return map[string]schema.Attribute{
		"request_id": schema.StringAttribute{
			MarkdownDescription: "Your name for this rollback, unique in the project, such as a ticket's number. A new value rolls back again. " +
				"hostd remembers each one for as long as its session exists, and at least 30 days, so neither lost state nor `-replace` does.",
			Required:      true,
			Validators:    []validator.String{stringvalidator.LengthAtLeast(1)},
			PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
		},
		"session_id":    target("The session or fork to roll back. A suspended one stays suspended."),
		"checkpoint_id": target("A checkpoint of its family, or one that it descends from."),
		"from_disk": schema.BoolAttribute{
			MarkdownDescription: "Boots the checkpoint's disk, which works on any host. The session gets its files, but not its memory or processes. Changing it alone rolls nothing back.",
			Optional:            true,
		},
		"safety_checkpoint_id": base.Fact("A checkpoint of the state that was left behind. It is in the trash, for 7 days."),
		"created_at":           base.Fact("When the rollback happened, in RFC 3339 form."),
		"actions_not_undone": schema.ListNestedAttribute{
			MarkdownDescription: "The writes that the restored guest knew nothing of, as they stood at the rollback. It lists at most 200.",
			Computed:            true,
			PlanModifiers:       []planmodifier.List{listplanmodifier.UseStateForUnknown()},
			NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
				"id":        text("Its ID, as `cairn ledger` takes it."),
				"state":     text("Such as `done` or `in_doubt`."),
				"method":    text("The request's method."),
				"origin":    text("The service that it was for."),
				"path":      text("The request's path."),
				"operation": text("What the path does not say, such as the name of an MCP tool."),
			}},
		},
		"actions_not_undone_count": schema.Int64Attribute{
			MarkdownDescription: "How many there were in all.",
			Computed:            true,
			PlanModifiers:       []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
		},
	}
}
