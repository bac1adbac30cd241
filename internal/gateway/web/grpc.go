package web

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	grpcType = "application/grpc"

	grpcPermissionDenied = "7"
	grpcUnavailable      = "14"
)

// isGRPC is false for gRPC-Web, which HTTP/1.1 can carry.
func (x *Exchange) isGRPC() bool {
	kind := strings.ToLower(x.req.Header.Get("Content-Type"))
	return x.stream != nil && strings.HasPrefix(kind, grpcType) && !strings.HasPrefix(kind, grpcType+"-web")
}

// grpcRefusal words a refusal as a call that ended with no message.
func grpcRefusal(r *api.Refusal) *api.Response {
	status := grpcPermissionDenied
	if r.Code.Temporary() {
		status = grpcUnavailable
	}
	var message strings.Builder
	for _, b := range []byte(string(r.Code) + ": " + r.Message) {
		if b < ' ' || b > '~' || b == '%' {
			fmt.Fprintf(&message, "%%%02X", b)
		} else {
			message.WriteByte(b)
		}
	}
	return &api.Response{Status: http.StatusOK, Header: http.Header{
		"Content-Type": {grpcType}, "Cairn-Refusal": {string(r.Code)}, "Grpc-Status": {status}, "Grpc-Message": {message.String()},
	}}
}
