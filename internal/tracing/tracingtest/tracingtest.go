// Package tracingtest receives OTLP on loopback.
package tracingtest

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A Span has its IDs in hexadecimal.
type Span struct {
	Name, Trace, ID, Parent string
	// Attributes has those that are text.
	Attributes map[string]string
}

// A Receiver keeps what it is sent until the test ends.
type Receiver struct {
	collector.UnimplementedTraceServiceServer
	// HTTP and GRPC are its endpoints.
	HTTP, GRPC string

	mu    sync.Mutex
	spans []Span
	raw   []byte
}

// Start returns a Receiver that is listening.
func Start(t testing.TB) *Receiver {
	r := new(Receiver)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, err := io.ReadAll(req.Body)
		if err != nil || req.URL.Path != "/v1/traces" || proto.Unmarshal(body, &export) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = r.Export(req.Context(), &export) // it has just been decoded, so it encodes
	}))
	t.Cleanup(web.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	rpc := grpc.NewServer()
	collector.RegisterTraceServiceServer(rpc, r)
	go func() { _ = rpc.Serve(listener) }() // it ends at Stop
	t.Cleanup(rpc.Stop)
	r.HTTP, r.GRPC = web.URL, fmt.Sprint("http://", listener.Addr())
	return r
}

// Export implements OTLP's service.
func (r *Receiver) Export(_ context.Context, export *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	raw, err := proto.Marshal(export)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.raw = append(r.raw, raw...)
	for _, resource := range export.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				span := Span{s.GetName(), hex.EncodeToString(s.GetTraceId()), hex.EncodeToString(s.GetSpanId()), hex.EncodeToString(s.GetParentSpanId()), map[string]string{}}
				for _, a := range s.GetAttributes() {
					span.Attributes[a.GetKey()] = a.GetValue().GetStringValue()
				}
				r.spans = append(r.spans, span)
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, err
}

// Spans returns all so far.
func (r *Receiver) Spans() []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

// Raw returns all that was sent, as protobuf, in which text can be searched for.
func (r *Receiver) Raw() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.raw)
}
