// Command rpc is an ordinary gRPC client, for tests to run in a guest. It makes one
// call, with TLS if it is given a CA, and prints the server's trailer "row".
//
//	rpc HOST:PORT [CA-FILE]
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

func main() {
	if err := call(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "rpc:", err)
		os.Exit(1)
	}
}

func call(args []string) (err error) {
	transport := insecure.NewCredentials()
	switch len(args) {
	case 1:
	case 2:
		transport, err = credentials.NewClientTLSFromFile(args[1], "")
	default:
		err = errors.New("usage: rpc HOST:PORT [CA-FILE]")
	}
	if err != nil {
		return err
	}
	// The default of 20 seconds is short for an emulated machine.
	patient := grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 10 * time.Minute})
	conn, err := grpc.NewClient(args[0], grpc.WithTransportCredentials(transport), patient)
	if err != nil {
		return err
	}
	defer conn.Close()
	var trailer metadata.MD
	if _, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{}, grpc.Trailer(&trailer)); err != nil {
		return err
	}
	for _, row := range trailer.Get("row") {
		fmt.Println("row", row)
	}
	return nil
}
