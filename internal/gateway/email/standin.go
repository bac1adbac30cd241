package email

import (
	"context"
	"net/url"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// meetStandInAsProposal does nothing outside a drill, or for a guest's own message.
func (m *submission) meetStandInAsProposal(ctx context.Context) (refusal *api.Refusal) {
	if m.grant.StandIn != nil && m.session.use == nil {
		m.standIn, refusal = m.grant.AnswerProposal(ctx, gate.StandInRequest{
			Method: api.MethodMail, Host: m.session.conn.Name, URL: &url.URL{Path: "/"}, Rule: m.rule.Name, Mail: true,
		})
	}
	return refusal
}
