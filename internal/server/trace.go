package server

import (
	"bufio"
	"cmp"
	"net"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// traced gives each request a span, which is named for its route and holds nothing of its URL.
func (s *server) traced(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !tracing.On() {
			next.ServeHTTP(w, r)
			return
		}
		ctx, route := r.Context(), s.mux.route(r)
		// One that was forwarded is beneath the first host's span already.
		if !trace.SpanContextFromContext(ctx).IsValid() {
			ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
		}
		ctx, span := tracing.Start(ctx, route, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attribute.String("cairn.host.id", s.Info.HostID)))
		defer span.End()
		answer := &statusWriter{ResponseWriter: w}
		next.ServeHTTP(answer, r.WithContext(ctx))
		status := cmp.Or(answer.status, http.StatusOK)
		span.SetAttributes(attribute.Int("http.response.status_code", status))
		if status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
		if status == http.StatusInternalServerError {
			s.Log.WarnContext(ctx, "answered with an internal error", "route", route)
		}
	})
}

// statusWriter notes an answer's status, and still lets it be streamed or upgraded.
type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.status = http.StatusSwitchingProtocols
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
