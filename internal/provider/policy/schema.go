package policy

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

func attributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"egress": base.ObjectMap("Each rule's key is its name.", ruleAttributes()),
	}
}

var blocks = []base.Block{{
	Name: "rule", Attribute: "egress", Key: "name", KeyDescription: "A name of your choice, unique in the policy.",
	Description: "A host that sessions may reach. The most specific rule for a host wins, and a host with no rule is refused.",
}}

func required(description string, modifiers ...planmodifier.String) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Required: true, PlanModifiers: modifiers}
}

// requiredInElement leaves it to the API's validation to insist. Were it
// Required, the framework would refuse a whole element that is still unknown,
// such as a rule that comes from a variable.
func requiredInElement(description string, modifiers ...planmodifier.String) schema.Attribute {
	return base.Text("**Required.** "+description, modifiers...)
}

func list(element attr.Type, description string) schema.Attribute {
	return schema.ListAttribute{MarkdownDescription: description, ElementType: element, Optional: true}
}

func ruleAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"host":  requiredInElement("A name, `*.suffix`, or `*` for any public host. Case does not matter.", base.Equivalent(api.CanonicalHost)),
		"ports": list(types.Int64Type, "Defaults to 80 and 443, or for `smtp` to 25, 465 and 587."),
		"mode": base.Text("`ledger` (the default) records each write. `unrecorded` passes HTTP on with no ledger, and `tunnel` passes raw TCP. " +
			"`guarded` passes raw TCP, but not for a session that has missed earlier traffic."),
		"protocol":       base.Text("`http` (the default), or `smtp` for email."),
		"recipients":     list(types.StringType, "Who may be sent email: addresses, or patterns such as `*@example.com`. Defaults to anyone."),
		"websockets":     base.Text("`unrecorded` (the default), `guarded` to treat them as a guarded tunnel, or `deny`."),
		"no_effect_body": textMap("Fields and values, such as `{ ok = false }`, by which a 2xx answer in JSON says that nothing was done, so that a retry is sent."),
		"record_requests": schema.BoolAttribute{
			MarkdownDescription: "Whether the ledger keeps each write's request, encrypted, to show it and to explain holds. Defaults to `true`.",
			Optional:            true,
		},
		"approval_wait": base.Text("How long a write waits for approval before it is told to try again. Defaults to `30s`.", base.SameDuration()),
		"connect_to":    base.Text("A `host:port` that the gateway dials instead. A private or loopback address needs hostd's `--allow-private-egress`.", base.Equivalent(strings.ToLower)),
		"ca_cert":       base.Text("The PEM text of a CA to trust for this service.", base.Equivalent(api.UnixText)),
		"credential": schema.SingleNestedAttribute{
			MarkdownDescription: "A secret that the gateway puts in each request, in place of the guest's own header. A rule for `*` cannot have one.",
			Optional:            true,
			Attributes:          credentialAttributes(),
		},
		"presets": list(types.StringType, "Services whose reads and volatile fields are known: `"+strings.Join(api.Presets(), "`, `")+"`."),
		"routes": schema.ListNestedAttribute{
			MarkdownDescription: "How to treat particular requests. Without a route, GET, HEAD and OPTIONS are reads and the rest are writes.",
			Optional:            true,
			NestedObject:        schema.NestedAttributeObject{Attributes: routeAttributes()},
		},
		"other_writes": base.Text("`allow` or `deny`, for writes that match no route. Defaults to `deny` if a write route is listed, and otherwise to `allow`."),
		"lane":         base.Text("The scope of a hold. Give rules the same lane if they are one service. Defaults to the host."),
		"on_divergence": base.Text("Who may let a session write although it missed an earlier write in this lane: `operator` (the default), " +
			"`agent`, or `allow` for no hold at all."),
		"no_effect_statuses": list(types.Int64Type, "Further statuses by which this service says that it did nothing, so that a retry is sent."),
		"doubt_statuses":     list(types.Int64Type, "Statuses that usually mean that nothing was done, but that this service may send after it has acted. They put the write in doubt."),
		"upstream_idempotency": schema.SingleNestedAttribute{
			MarkdownDescription: "Declares that the service acts once for each value of a header, so that a request in doubt can be sent again.",
			Optional:            true,
			Attributes: map[string]schema.Attribute{
				"header": required("The header, such as `Idempotency-Key`.", base.Equivalent(strings.ToLower)),
				"window": required("How long the service remembers a value, such as `24h`.", base.SameDuration()),
			},
		},
	}
}

func routeAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"method":    base.Text("Such as `POST`. Defaults to every method.", base.Equivalent(strings.ToUpper)),
		"path":      requiredInElement("A pattern as in Go's `http.ServeMux`, such as `/v1/orders/{id}`."),
		"operation": base.Text("An MCP tool, a GraphQL field or an AWS operation, where one path serves many. Defaults to all of them."),
		"treat_as":  base.Text("`write` (the default), `read`, `deny`, or `approve` for a write that waits for a person."),
		"provisional": schema.SingleNestedAttribute{
			MarkdownDescription: "The answer that a staged write gets. By default that is 202, with a sentence that says it is queued.",
			Optional:            true,
			Attributes: map[string]schema.Attribute{
				"status": schema.Int64Attribute{MarkdownDescription: "From 200 to 299. Defaults to 200.", Optional: true},
				"body":   base.Text("Its text, in which `{id}` stands for a provisional ID.", base.Equivalent(api.UnixText)),
			},
		},
		"key": list(types.StringType, "The fields that identify the action, each `body.NAME`, `query.NAME`, `header.NAME` or `path.NAME`, or for email `envelope.to`. "+
			"The ledger then allows one action for each value, whichever session asks."),
		"key_window": base.Text("How long a finished action holds its key. Defaults to as long as it is recorded.", base.SameDuration()),
		"ignore":     list(types.StringType, "Fields, written as in `key`, that may differ between two attempts at the same action."),
		"reconcile": schema.SingleNestedAttribute{
			MarkdownDescription: "How to ask the service whether a write in doubt took effect, so that the doubt settles itself.",
			Optional:            true,
			Attributes: map[string]schema.Attribute{
				"path":  required("What to GET from the write's host, with the write's fields in braces, such as `/v1/charges?invoice={body.invoice}`."),
				"found": required("Where the JSON answer has what the write made, such as `data.0`, or `.` for the whole answer. That value becomes the write's response."),
				"absent_after": base.Text("How long the service may take to show a write, such as `5m`. One that is still absent then did not happen. "+
					"By default, absence settles nothing.", base.SameDuration()),
			},
		},
	}
}
