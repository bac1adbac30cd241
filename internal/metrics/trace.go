package metrics

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// Trace records the operation as a span, with one beneath it for each stage that
// has ended. They are made afterwards, so no stage waits for them.
func (s *Stages) Trace(ctx context.Context) {
	if s == nil || !tracing.On() {
		return
	}
	ctx, whole := tracing.Start(ctx, s.operation, trace.WithTimestamp(s.began))
	at := s.began
	for _, stage := range s.done {
		_, span := tracing.Start(ctx, s.operation+" "+stage.Name, trace.WithTimestamp(at))
		at = at.Add(time.Duration(stage.Micros) * time.Microsecond)
		span.End(trace.WithTimestamp(at))
	}
	whole.End()
}
