package continuation

import (
	"context"
	"fmt"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const callDB = "rpc " + dbHost + ":50051"

func TestGRPCIsHeldOnlyInAForkFromBeforeItsCall(t *testing.T) {
	w := newWorld(t)
	w.guardedGRPC()
	w.holdsOnlyTheUnaware(w.sessionWith("rpc"), callDB)
}

func TestGRPCOverTLSIsHeldOnlyInAForkFromBeforeItsCall(t *testing.T) {
	t.Parallel()
	w := worldOn(t, testhost.Shared(t), dbHost)
	ca := w.rule.CACert
	w.guardedGRPC(grpc.Creds(credentials.NewServerTLSFromCert(&w.cert)))
	s := w.sessionWith("rpc")
	w.h.Sh(t, s, "echo '"+ca+"' >/ca.pem")
	w.holdsOnlyTheUnaware(s, callDB+" /ca.pem")
}

// guardedGRPC makes upstream a gRPC server on which each call has an effect.
func (w *world) guardedGRPC(options ...grpc.ServerOption) {
	server, listener := grpc.NewServer(options...), testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(w.t)
	grpc_health_v1.RegisterHealthServer(server, rowService{upstream: w.upstream})
	go func() { _ = server.Serve(listener) }()
	w.t.Cleanup(server.Stop)
	w.guard(50051, listener.Addr().String())
}

// rowService borrows the one service whose code comes with gRPC.
type rowService struct {
	grpc_health_v1.UnimplementedHealthServer
	upstream *upstream
}

func (s rowService) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	row := s.upstream.act()
	return &grpc_health_v1.HealthCheckResponse{}, grpc.SetTrailer(ctx, metadata.Pairs("row", fmt.Sprint(row)))
}
