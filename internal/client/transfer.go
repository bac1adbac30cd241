package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/archive"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
)

const (
	maxReplyBytes = 1 << 20
	sendBuffer    = 64 << 10
)

// CopyProgress hears how many bytes of a copy's files have gone. It may be
// called from any goroutine.
type CopyProgress func(done, total int64)

func (p CopyProgress) of(total int64) archive.Progress {
	if p == nil {
		return nil
	}
	return func(done int64) { p(done, total) }
}

// CopyIn streams a local file or directory into a session, as cp -R would copy
// it. to.Name is taken from source. progress may be nil.
func (c *Client) CopyIn(ctx context.Context, session, source string, to api.CopyTarget, progress CopyProgress) (*api.Copy, error) {
	size, err := archive.Size(source)
	if err != nil {
		return nil, err
	}
	query := url.Values{"path": {to.Path}, "name": {archive.Name(filepath.ToSlash(source))}, "user": {to.User}}
	req, err := c.newRequest(ctx, &request{method: http.MethodPut, path: []string{"sessions", session, "files"}, query: query})
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(writer, sendBuffer)
		err := archive.Pack(buffered, source, progress.of(size))
		if err == nil {
			err = buffered.Flush()
		}
		writer.CloseWithError(err)
		packed <- err
	}()
	req.Body = reader
	var copied api.Copy
	// Sent once: a second try would find the first one's directory, and copy into it.
	resp, err := c.http.HTTPClient.Do(req.Request)
	if err != nil {
		err = c.explain(ctx, err)
	} else {
		err = c.readReply(ctx, resp, &copied)
	}
	reader.Close()
	if local := <-packed; local != nil && !errors.Is(local, io.ErrClosedPipe) {
		err = local
	}
	if err != nil {
		return nil, err
	}
	return &copied, nil
}

// CopyOut streams a file or directory out of a session, as cp -R would copy it.
// Whatever the guest sends, nothing outside that one copy is written.
func (c *Client) CopyOut(ctx context.Context, session, source, destination string, progress CopyProgress) (*api.Copy, error) {
	resp, err := c.open(ctx, &request{method: http.MethodGet, path: []string{"sessions", session, "files"}, query: url.Values{"path": {source}}}, "")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	size, _ := strconv.ParseInt(resp.Header.Get(api.HeaderCopyBytes), 10, 64) // it only scales a progress bar
	copied, err := archive.Unpack(resp.Body, archive.Target{Path: destination, Name: archive.Name(source)}, progress.of(size))
	if err != nil {
		return nil, err
	}
	return &copied, nil
}

// Connect opens a TCP connection to a port in a session, which stays awake
// until it is closed. The connection also has a CloseWrite method.
func (c *Client) Connect(ctx context.Context, session string, port uint16) (io.ReadWriteCloser, error) {
	path := []string{"sessions", session, "tunnels", strconv.Itoa(int(port))}
	resp, err := c.open(ctx, &request{method: http.MethodGet, path: path}, tunnel.Protocol)
	if err != nil {
		return nil, err
	}
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok {
		resp.Body.Close()
		return nil, c.notHostd(fmt.Sprintf("is %s, where a tunnel needs an upgrade", resp.Status))
	}
	return conn, nil
}

// open returns a successful answer, with its body unread.
func (c *Client) open(ctx context.Context, r *request, upgrade string) (*http.Response, error) {
	req, err := c.newRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	if upgrade != "" {
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", upgrade)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, c.readReply(ctx, resp, nil)
	}
	return resp, nil
}

func (c *Client) readReply(ctx context.Context, resp *http.Response, result any) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err != nil {
		return c.explain(ctx, err)
	}
	return c.decode(resp, body, result)
}
