// Package otlp exports hostd's spans, as OpenTelemetry's standard variables say.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// flushLimit is how long a collector can put off hostd's exit.
const flushLimit = 5 * time.Second

// Start turns tracing on if an endpoint is set. After an error it is off. In
// every case, call stop, which sends the spans that are left.
func Start(ctx context.Context, version string, log *slog.Logger) (stop func(), _ error) {
	exporter, err := newExporter(ctx)
	if err != nil || exporter == nil {
		return func() {}, err
	}
	seldom := &rate.Sometimes{Interval: time.Minute}
	report := func(err error) { seldom.Do(func() { log.Warn("could not export traces", "error", err) }) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(report))
	name, _ := os.Hostname() // it is only a label
	own := resource.NewSchemaless(attribute.String("service.name", "hostd"), attribute.String("service.version", version), attribute.String("host.name", name))
	described, _ := resource.Merge(own, resource.Environment()) // only schemas can conflict, and neither has one
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(described))
	stopUsing := tracing.Use(provider)
	return func() {
		stopUsing()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushLimit)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			report(err)
		}
	}, nil
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// setting returns the variable for traces if that is set, and else the one for every signal.
func setting(suffix string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix
	if env(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + suffix
	}
	return name, env(name)
}

// newExporter returns nil if no traces are wanted.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	name, endpoint := setting("ENDPOINT")
	if endpoint == "" || strings.EqualFold(env("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(env("OTEL_TRACES_EXPORTER"), "none") {
		return nil, nil
	}
	// The exporters would fall back on a default. The value is not quoted, as it may hold a secret.
	if u, err := url.Parse(endpoint); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s is not a URL: give one such as https://collector.example.com:4318", name)
	}
	switch name, protocol := setting("PROTOCOL"); cmp.Or(protocol, "http/protobuf") {
	case "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("%s is %q: use http/protobuf or grpc", name, protocol)
	}
}
