package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// An execution's actions are in the trace of its start up to these limits, since tracing
// systems drop spans that come too late or too many. Later ones only link to it.
const (
	childrenWithin = time.Hour
	maxChildren    = 1000
)

// trace records a write once it has been decided. No span is ever in the context of a
// send, so none can reach upstream. The path is left out, as some services' hold a token.
func (e *Execution) trace(ctx context.Context, q *query, began time.Time, answer *Answer, err error) {
	if !tracing.On() || errors.Is(err, ErrOutdated) {
		return
	}
	options := []trace.SpanStartOption{trace.WithTimestamp(began), trace.WithSpanKind(trace.SpanKindClient)}
	start := tracing.Under(context.Background(), e.session.Trace.Start)
	switch link := trace.WithLinks(trace.LinkFromContext(start)); {
	case e.courier:
		options = append(options, link) // it is beneath the approval or the promotion
	case time.Since(e.session.Trace.Began) < childrenWithin && e.traced.Add(1) <= maxChildren:
		ctx = start
	default:
		ctx, options = context.Background(), append(options, link)
	}
	_, span := tracing.Start(ctx, "action", options...)
	defer span.End()
	if !span.IsRecording() {
		return
	}
	set := func(key attribute.Key, text string) {
		if text != "" {
			span.SetAttributes(tracing.Text(key, text))
		}
	}
	answer = cmp.Or(answer, &Answer{})
	refusal, _ := errors.AsType[*api.Refusal](err)
	refusal = cmp.Or(answer.Refusal, refusal)
	verdict := verdictOf(answer, refusal, err)
	// The ledger hears of a command's end from its report, and not from its wire.
	if q.ByGuest && verdict == "in_doubt" {
		switch answer.Action.State {
		case api.ActionDone:
			verdict, refusal = "sent", nil
		case api.ActionVoid:
			verdict, refusal = "not_sent", nil
		}
	}
	set(tracing.Project, e.session.Project)
	set(tracing.Session, e.session.ID)
	set(tracing.Execution, e.session.ExecutionID)
	set("cairn.action.verdict", verdict)
	set("cairn.action.id", answer.Action.ID)
	set("cairn.action.method", q.Method)
	set("cairn.action.origin", q.Origin)
	set("cairn.proposal.id", answer.ProposalID)
	if q.delivers != nil {
		set("cairn.proposal.id", q.delivers.public().ID)
	}
	if answer.Response != nil && !q.ByGuest {
		span.SetAttributes(attribute.Int("cairn.action.status", answer.Response.Status))
	}
	if refusal != nil {
		set("cairn.refusal.code", string(refusal.Code))
		set("cairn.refusal.action.id", refusal.ActionID())
		set("cairn.proposal.id", refusal.ProposalID)
	}
	if verdict == "in_doubt" || verdict == "not_sent" {
		span.SetStatus(codes.Error, verdict)
	}
}

func verdictOf(answer *Answer, refusal *api.Refusal, err error) string {
	if refusal != nil {
		switch refusal.Code {
		case api.RefusedHeld:
			return "held"
		case api.RefusedInDoubt, api.RefusedNotRecorded:
			return "in_doubt"
		case api.RefusedAwaiting:
			return "proposed"
		case api.RefusedUpstreamFailed, api.RefusedUnreachable:
			return "not_sent"
		}
		return "refused"
	}
	switch {
	case err != nil:
		return "not_sent"
	case answer.ProposalID != "":
		return "proposed"
	case answer.Replayed:
		return "replayed"
	}
	return "sent"
}
