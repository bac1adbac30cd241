package guest

import (
	"context"
	"io"
	"net/url"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Pack opens an archive of a file or a directory, and returns how many bytes
// the guest says that its files hold.
func (c *Client) Pack(ctx context.Context, path string) (archive io.ReadCloser, size int64, err error) {
	resp, err := c.open(ctx, "GET", "/v1/archive?"+url.Values{"path": {path}}.Encode(), nil)
	if err != nil {
		return nil, 0, err
	}
	size, _ = strconv.ParseInt(resp.Header.Get(HeaderCopyBytes), 10, 64) // it only scales a progress bar
	return resp.Body, size, nil
}

// Unpack copies an archive into the guest.
func (c *Client) Unpack(ctx context.Context, to api.CopyTarget, archive io.Reader) (api.Copy, error) {
	query := url.Values{"path": {to.Path}, "name": {to.Name}, "user": {to.User}}
	var copied Copy
	err := c.send(ctx, "PUT", "/v1/archive?"+query.Encode(), archive, &copied)
	return api.Copy(copied), err
}
