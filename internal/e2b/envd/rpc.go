package envd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"

	"connectrpc.com/connect"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const maxMessageBytes = 16 << 20

// jsonCodec is Connect's JSON, over plain structs that are tagged to match that of Protocol Buffers.
type jsonCodec struct{ name string }

func (c jsonCodec) Name() string { return c.name }

func (jsonCodec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

func (jsonCodec) Unmarshal(text []byte, message any) error { return json.Unmarshal(text, message) }

var rpcOptions = connect.WithHandlerOptions(
	connect.WithCodec(jsonCodec{"json"}), connect.WithCodec(jsonCodec{"json; charset=utf-8"}),
	connect.WithReadMaxBytes(maxMessageBytes), connect.WithCompressMinBytes(math.MaxInt32),
)

type empty struct{}

func unary[In, Out any](mux *http.ServeMux, procedure string, serve func(guest, context.Context, *In) (Out, error)) {
	mux.Handle(procedure, connect.NewUnaryHandler(procedure, func(ctx context.Context, in *connect.Request[In]) (*connect.Response[Out], error) {
		out, err := serve(guestOf(ctx), ctx, in.Msg)
		if err != nil {
			return nil, toRPC(ctx, err)
		}
		return connect.NewResponse(&out), nil
	}, rpcOptions))
}

func streaming[In, Out any](mux *http.ServeMux, procedure string, serve func(guest, context.Context, *In, *connect.ServerStream[Out]) error) {
	mux.Handle(procedure, connect.NewServerStreamHandler(procedure, func(ctx context.Context, in *connect.Request[In], out *connect.ServerStream[Out]) error {
		return toRPC(ctx, serve(guestOf(ctx), ctx, in.Msg, out))
	}, rpcOptions))
}

func rpcErrorf(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

var rpcCodes = map[api.Code]connect.Code{
	api.CodeInvalid:          connect.CodeInvalidArgument,
	api.CodeCannotRun:        connect.CodeInvalidArgument,
	api.CodeTooLarge:         connect.CodeInvalidArgument,
	api.CodeNotDirectory:     connect.CodeInvalidArgument,
	api.CodeIsDirectory:      connect.CodeInvalidArgument,
	api.CodeFileNotFound:     connect.CodeNotFound,
	api.CodeWatchNotFound:    connect.CodeNotFound,
	api.CodeFileExists:       connect.CodeAlreadyExists,
	api.CodePermissionDenied: connect.CodePermissionDenied,
	api.CodeNotEmpty:         connect.CodeFailedPrecondition,
	api.CodeDiskFull:         connect.CodeFailedPrecondition,
	api.CodeIncompatible:     connect.CodeFailedPrecondition,
	api.CodeUnavailable:      connect.CodeUnavailable,
}

func toRPC(ctx context.Context, err error) error {
	if _, ok := errors.AsType[*connect.Error](err); ok || err == nil {
		return err
	}
	problem := api.ToProblem(err)
	code, known := rpcCodes[problem.Code]
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case problem.Code == api.CodeNotFound, problem.Code == api.CodeWrongState:
		// The SDKs would take "not found" to be about a file or a process.
		return rpcErrorf(connect.CodeUnavailable, "the sandbox was killed or reached its end of life, or is paused (%w)", err)
	case !known:
		code = connect.CodeInternal
	}
	return connect.NewError(code, err)
}
