package gateway_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// It is not parallel, since a process has one tracer.
func TestAProposalIsSentBeneathItsApprovalOrPromotion(t *testing.T) {
	w, recorder := world{gatewaytest.NewCluster(t).NewWorld(t), t}, tracetest.NewSpanRecorder()
	defer tracing.Use(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))()
	w.Allow(pay, api.EgressRule{Host: relayHost, Protocol: api.ProtocolSMTP})
	server, g := w.NewMailServer(), w.stage(w.NewStaged(), "charge")
	w.mailWithLogin(g, "\x00ann\x00secret")

	proposals := g.Proposals()
	ctx, approval := tracing.Start(t.Context(), "approval")
	must(w.Host.Gateway.Approve(ctx, w.Project, proposals[0].ID, ""))
	ctx, promotion := tracing.Start(t.Context(), "promotion")
	must(w.Host.Gateway.Promote(ctx, w.Project, api.PromotionCreate{SessionID: g.Session.ID}))
	w.equal("messages", len(server.Messages()), 1)

	above := map[trace.SpanID]string{approval.SpanContext().SpanID(): " by approval", promotion.SpanContext().SpanID(): " by promotion"}
	names := map[string]string{proposals[0].ID: "charge", proposals[1].ID: "email"}
	var got []string
	for _, span := range recorder.Ended() {
		attributes := attribute.NewSet(span.Attributes()...)
		id, _ := attributes.Value("cairn.proposal.id")
		verdict, _ := attributes.Value("cairn.action.verdict")
		got = append(got, names[id.AsString()]+" "+verdict.AsString()+above[span.Parent().SpanID()])
	}
	w.equal("the spans", strings.Join(got, ", "), "charge proposed, email proposed, charge sent by approval, email sent by promotion")
}
