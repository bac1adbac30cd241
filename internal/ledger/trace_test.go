package ledger

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

func TestActionsAreInTheirStartsTraceUntilItIsOldOrFull(t *testing.T) {
	const startSpan = "b7ad6b7169203331"
	r, recorder := newRig(t), tracetest.NewSpanRecorder()
	defer tracing.Use(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))()
	traced := func(family string, age time.Duration) *Execution {
		e := r.start(family, nil)
		e.session.Trace = catalog.Trace{Start: "00-0af7651916cd43dd8448eb211c80319c-" + startSpan + "-01", Began: time.Now().Add(-age)}
		return e
	}
	want := func(e *Execution, verdict, actionID, relation string) {
		t.Helper()
		var got string
		for _, span := range recorder.Ended() {
			attributes := attribute.NewSet(span.Attributes()...)
			text := func(key attribute.Key) string {
				value, _ := attributes.Value(key)
				return value.AsString()
			}
			if text(tracing.Session) != e.session.ID {
				continue
			}
			got = fmt.Sprint(text("cairn.action.verdict"), " ", text("cairn.action.id"))
			if span.Parent().SpanID().String() == startSpan {
				got += " child"
			}
			if links := span.Links(); len(links) == 1 && links[0].SpanContext.SpanID().String() == startSpan {
				got += " link"
			}
		}
		r.equal("the latest span", got, verdict+" "+actionID+" "+relation)
	}
	family := api.NewID("fam")
	first := traced(family, 0)
	paid := r.write(first, requestFor("pay", ""), api.ActionDone).Action.ID
	want(first, "sent", paid, "child")

	restored := traced(family, 2*childrenWithin)
	_ = r.heldFor(restored, requestFor("pay in other words", ""))
	want(restored, "held", "", "link")
	r.write(restored, requestFor("pay", ""), api.ActionDone)
	want(restored, "replayed", paid, "link")

	for reported, verdict := range map[api.ActionState]string{api.ActionDone: "sent", api.ActionVoid: "not_sent", "": "in_doubt"} {
		e, command := traced(api.NewID("fam"), 0), requestFor(verdict, verdict)
		command.ByGuest = true
		answer := must(e.Do(r.ctx, command, func(context.Context) (Wire, error) {
			return func(_ context.Context, d Dispatch) Outcome {
				if reported != "" {
					must(e.Report(r.ctx, d.ActionID, Outcome{State: reported, Response: &api.Response{Status: 200}})).Seen()
				}
				return Outcome{State: api.ActionInDoubt} // as the wire of a command under once always does
			}, nil
		}))
		want(e, verdict, answer.Action.ID, "child")
	}

	busy := traced(api.NewID("fam"), 0)
	tunnel := must(busy.ClaimOpaque(t.Context(), Request{Origin: "tcp://db.test:5432", Lane: "db.test"}))
	want(busy, "sent", tunnel.ID(), "child")
	busy.traced.Store(maxChildren)
	doubt := r.write(busy, requestFor("pay", ""), api.ActionInDoubt).Action.ID
	want(busy, "in_doubt", doubt, "link")
}
