package session

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// traceStart begins a start's span: beneath its request, even one that another host
// took, or else in a trace of its own. end returns the error that it is given.
func (m *Manager) traceStart(ctx context.Context, s *catalog.Session) (_ context.Context, end func(error) error) {
	if s.State == starting {
		ctx = tracing.Under(ctx, s.Trace.Asker)
	}
	return m.trace(ctx, s, "start")
}

// trace begins a span that names s as it is when the span ends.
func (m *Manager) trace(ctx context.Context, s *catalog.Session, name string) (_ context.Context, end func(error) error) {
	if !tracing.On() {
		return ctx, func(err error) error { return err }
	}
	ctx, span := tracing.Start(ctx, name)
	return ctx, func(err error) error {
		span.SetAttributes(
			tracing.Project.String(s.Project), tracing.Session.String(s.ID), tracing.Execution.String(s.ExecutionID), attribute.String("cairn.host.id", m.HostID),
		)
		tracing.Fail(span, err)
		span.End()
		return err
	}
}

// executionTrace is for the record of an execution that ctx begins.
func executionTrace(ctx context.Context) catalog.Trace {
	if start := tracing.Parent(ctx); start != "" {
		return catalog.Trace{Start: start, Began: time.Now().UTC()}
	}
	return catalog.Trace{}
}
