package client

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
)

// Fetch sends one GET to an HTTP server in a session, and copies the answer to
// body. target is a path, with any query. It follows no redirect.
func (c *Client) Fetch(ctx context.Context, session string, port uint16, target string, body io.Writer) (status int, err error) {
	const maxHeadBytes = 1 << 20
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://localhost:%d%s", port, target), nil)
	if err != nil {
		return 0, err
	}
	conn, err := c.Connect(ctx, session, port)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := req.Write(conn); err != nil {
		return 0, err
	}
	limited := &io.LimitedReader{R: conn, N: maxHeadBytes}
	resp, err := http.ReadResponse(bufio.NewReader(limited), req) //nolint:bodyclose // Close would read on; conn is closed instead
	if err != nil {
		return 0, fmt.Errorf("port %d gave no HTTP answer: %w", port, err)
	}
	limited.N = 1 << 62
	_, err = io.Copy(body, resp.Body)
	return resp.StatusCode, err
}
