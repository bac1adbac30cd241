// Package tracing makes hostd's OpenTelemetry spans. Until Use is called it makes
// none, and allocates nothing.
//
// A span holds IDs, codes and names. It never holds an error's text, a path, a
// query, a header or a body, since any of those may hold a secret.
package tracing

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// The attributes that several kinds of span have.
const (
	Project   = attribute.Key("cairn.project")
	Session   = attribute.Key("cairn.session.id")
	Execution = attribute.Key("cairn.execution.id")
)

const maxTextBytes = 256

var (
	current atomic.Pointer[trace.Tracer]
	off     = noop.NewTracerProvider().Tracer("")
)

// Use sends spans to provider until stop is called. OpenTelemetry's global provider
// is left alone, or libraries would add spans whose content nobody here has checked.
func Use(provider trace.TracerProvider) (stop func()) {
	current.Store(new(provider.Tracer("cairn")))
	return func() { current.Store(nil) }
}

// On reports whether spans are wanted. Ask before working out their attributes.
func On() bool { return current.Load() != nil }

// Start begins a span.
func Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	if tracer := current.Load(); tracer != nil {
		return (*tracer).Start(ctx, name, options...)
	}
	return off.Start(ctx, name)
}

// Step times a part of ctx's span, if that is being recorded.
func Step(ctx context.Context, name string) (end func()) {
	if !trace.SpanFromContext(ctx).IsRecording() {
		return func() {}
	}
	_, span := Start(ctx, name)
	return func() { span.End() }
}

// Fail marks a span with the code of err, unless that is nil.
func Fail(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, string(api.ToProblem(err).Code))
	}
}

// Text bounds what a guest chose. One byte that is not UTF-8 would fail a whole batch of spans.
func Text(key attribute.Key, text string) attribute.KeyValue {
	return key.String(strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "?"))
}

// Carry returns ctx in the trace of from, for work that outlives a request.
func Carry(ctx, from context.Context) context.Context {
	if span := trace.SpanFromContext(from); span.SpanContext().IsValid() {
		return trace.ContextWithSpan(ctx, span)
	}
	return ctx
}

// Parent returns ctx's span as a W3C traceparent, or "" if it has none.
func Parent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}

// Under returns ctx beneath the span that Parent described, unless it has a span already.
func Under(ctx context.Context, parent string) context.Context {
	if parent == "" || !On() || trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent})
}

// Log adds trace_id to each line that is logged with the context of a span.
func Log(log *slog.Logger) *slog.Logger { return slog.New(handler{log.Handler()}) }

type handler struct{ slog.Handler }

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		r = r.Clone()
		r.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.Handler.WithGroup(name)} }
