package guest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
)

// Pack opens an archive of a file or a directory, and returns how many bytes
// the guest says that its files hold.
func (c *Client) Pack(ctx context.Context, path string) (archive io.ReadCloser, size int64, err error) {
	resp, err := c.open(ctx, "GET", "/v1/archive?"+url.Values{"path": {path}}.Encode(), nil)
	if err != nil {
		return nil, 0, err
	}
	size, _ = strconv.ParseInt(resp.Header.Get(api.HeaderCopyBytes), 10, 64) // it only scales a progress bar
	return resp.Body, size, nil
}

// Unpack copies an archive into the guest.
func (c *Client) Unpack(ctx context.Context, to api.CopyTarget, archive io.Reader) (copied api.Copy, err error) {
	query := url.Values{"path": {to.Path}, "name": {to.Name}, "user": {to.User}}
	err = c.send(ctx, "PUT", "/v1/archive?"+query.Encode(), archive, &copied)
	return copied, err
}

// Connect reaches a port from inside the guest, so that a server bound to its
// loopback answers too. The connection is closed when ctx ends.
func (c *Client) Connect(ctx context.Context, port uint16) (net.Conn, error) {
	conn, err := c.dial(ctx, Port)
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	joined, err := upgrade(ctx, conn, port)
	if err != nil {
		conn.Close()
	}
	return joined, err
}

func upgrade(ctx context.Context, conn net.Conn, port uint16) (net.Conn, error) {
	_, err := fmt.Fprintf(conn, "GET /v1/ports/%d HTTP/1.1\r\nHost: agent\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", port, tunnel.Protocol)
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	limit := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	reader := bufio.NewReader(limit)
	resp, err := http.ReadResponse(reader, nil)
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		return nil, refusal(resp)
	}
	limit.N = math.MaxInt64
	return tunnel.Conn{Conn: conn, Reader: reader}, nil
}
