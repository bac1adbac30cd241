package otlp

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing/tracingtest"
)

const (
	endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
	caller   = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

// start takes only the variables given, as NAME=VALUE.
func start(t *testing.T, variables ...string) (stop func(), _ error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return Start(t.Context(), "test", slog.New(slog.DiscardHandler))
}

func TestSpansArriveByEitherProtocolOnceStopped(t *testing.T) {
	for _, protocol := range []string{"", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			r := tracingtest.Start(t)
			stop, err := start(t, endpoint+"="+map[string]string{"": r.HTTP, "grpc": r.GRPC}[protocol], "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_SERVICE_NAME=renamed")
			if err != nil {
				t.Fatal(err)
			}
			ctx, span := tracing.Start(tracing.Under(t.Context(), caller), "start")
			span.SetAttributes(tracing.Text("guest", "\xff"+strings.Repeat("é", 1000)))
			stages := metrics.Begin("restore")
			stages.Done("load")
			stages.Trace(ctx)
			span.End()
			stop()

			parent, spans := "b7ad6b7169203331", r.Spans()
			if len(spans) != 3 {
				t.Fatalf("got %+v, want three spans", spans)
			}
			for i, name := range []string{"start", "restore", "restore load"} {
				got := spans[2-i]
				if got.Name != name || got.Parent != parent || !strings.Contains(caller, got.Trace) {
					t.Errorf("got %+v, want %q beneath %s", got, name, parent)
				}
				parent = got.ID
			}
			if n := len(spans[2].Attributes["guest"]); n == 0 || n > 256 {
				t.Errorf("a guest's text has %d bytes", n)
			}
			if !strings.Contains(r.Raw(), "renamed") {
				t.Error("OTEL_SERVICE_NAME was ignored")
			}
		})
	}
}

func TestTheStandardSamplerIsUsed(t *testing.T) {
	stop, err := start(t, endpoint+"="+tracingtest.Start(t).HTTP, "OTEL_TRACES_SAMPLER=always_off")
	defer stop()
	if _, span := tracing.Start(t.Context(), "start"); err != nil || !tracing.On() || span.IsRecording() {
		t.Errorf("error: %v, on: %v, recording: %v", err, tracing.On(), span.IsRecording())
	}
}

func TestTracingStaysOffWithoutAUsableEndpoint(t *testing.T) {
	good := endpoint + "=" + tracingtest.Start(t).HTTP
	for variables, complaint := range map[string]string{
		"OTEL_SERVICE_NAME=x":                                "",
		good + " OTEL_SDK_DISABLED=true":                     "",
		good + " OTEL_TRACES_EXPORTER=none":                  "",
		endpoint + "=127.0.0.1:1":                            endpoint,
		good + " OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://": "TRACES_ENDPOINT",
		good + " OTEL_EXPORTER_OTLP_PROTOCOL=http/json":      "http/protobuf or grpc",
	} {
		stop, err := start(t, strings.Fields(variables)...)
		if tracing.On() || (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: on: %v, error: %v, want it off and %q", variables, tracing.On(), err, complaint)
		}
		stop()
	}
}

func TestTracingThatIsOffAllocatesNothing(t *testing.T) {
	ctx, stages := t.Context(), metrics.Begin("restore")
	stages.Done("load")
	if n := testing.AllocsPerRun(100, func() {
		tracing.Step(ctx, "place")()
		stages.Trace(tracing.Carry(tracing.Under(ctx, caller), ctx))
		_ = tracing.Parent(ctx)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
