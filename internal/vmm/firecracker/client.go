package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	sdk "github.com/firecracker-microvm/firecracker-go-sdk"
	"github.com/firecracker-microvm/firecracker-go-sdk/client"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"
	"github.com/firecracker-microvm/firecracker-go-sdk/client/operations"
	openapi "github.com/go-openapi/runtime/client"
	"github.com/go-openapi/strfmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// callTimeout only backs up the caller's context.
const callTimeout = time.Hour

// maxAnswer bounds what hostd reads from a VMM, which its guest may have taken over.
const maxAnswer = 64 << 10

type boundedConn struct {
	net.Conn
	answers io.Reader
}

func (c boundedConn) Read(p []byte) (int, error) { return c.answers.Read(p) }

// liftTimeout replaces the SDK's limit of 500 ms on a call, which it takes
// only from the environment.
func liftTimeout() error {
	return os.Setenv("FIRECRACKER_GO_SDK_REQUEST_TIMEOUT_MILLISECONDS", strconv.FormatInt(callTimeout.Milliseconds(), 10))
}

// control is a connection to Firecracker's API, and implements vmm.Control. The
// SDK's own transport would never close it, and Firecracker accepts only ten.
type control struct {
	jail      *vmm.Jail
	transport *http.Transport
	api       *sdk.Client
	// stages is true if Save may use vmm.FileStaged.
	stages bool
}

// newControl connects at its first call.
func newControl(jail *vmm.Jail) *control {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (conn net.Conn, _ error) {
		err := jail.Socket(func(path string) (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
			return err
		})
		if err != nil {
			return nil, err
		}
		return boundedConn{conn, io.LimitReader(conn, maxAnswer)}, nil
	}}
	runtime := openapi.New(client.DefaultHost, client.DefaultBasePath, client.DefaultSchemes)
	runtime.Transport = transport
	api := sdk.NewClient(vmm.FileSocket, nil, false, sdk.WithOpsClient(operations.New(runtime, strfmt.Default)))
	return &control{jail: jail, transport: transport, api: api}
}

func (c *control) Close() { c.transport.CloseIdleConnections() }

// call runs one operation on a connection of its own.
func call(jail *vmm.Jail, what string, use func(*sdk.Client) error) error {
	c := newControl(jail)
	defer c.Close()
	return explain(what, use(c.api))
}

func explain(what string, err error) error {
	if err == nil {
		return nil
	}
	var refusal interface{ GetPayload() *models.Error }
	if errors.As(err, &refusal) && refusal.GetPayload() != nil {
		err = errors.New(refusal.GetPayload().FaultMessage)
	}
	return fmt.Errorf("ask Firecracker to %s: %w", what, err)
}
