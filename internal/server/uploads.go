package server

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const maxUploadBytes = 64 << 30

type uploadRef struct {
	SHA256 string `path:"sha256" pattern:"^[0-9a-f]{64}$"`
}

// uploadStream takes its body as it arrives, where huma would read it whole.
type uploadStream struct {
	SHA256 string `path:"sha256" pattern:"^[0-9a-f]{64}$"`
	body   io.Reader
}

func (u *uploadStream) Resolve(ctx huma.Context) []error {
	r, w := humago.Unwrap(ctx)
	u.body = &uploadBody{r: r, conn: http.NewResponseController(w)}
	return nil
}

// uploadBody fails once an upload is too large or has stalled. One under way holds collection off.
type uploadBody struct {
	r    *http.Request
	conn *http.ResponseController
	read int64
}

func (b *uploadBody) Read(p []byte) (int, error) {
	if max(b.read, b.r.ContentLength) > maxUploadBytes {
		return 0, api.Errorf(api.CodeTooLarge, "the upload is larger than the limit of %d GiB", maxUploadBytes>>30)
	}
	defer limitReading(b.conn)()
	n, err := b.r.Body.Read(p)
	b.read += int64(n)
	return n, err
}

// limitReading gives reads of a request's body a deadline, until lift is called.
// Setting one fails only on a connection that has closed.
func limitReading(conn *http.ResponseController) (lift func()) {
	_ = conn.SetReadDeadline(time.Now().Add(bodyReadTimeout))
	return func() { _ = conn.SetReadDeadline(time.Time{}) }
}

func (s *server) uploadRoutes() {
	route(s, "PUT /v1/uploads/{sha256}", access.Write, "upload-a-file", "Upload a file", func(ctx context.Context, who caller, in *uploadStream) (api.Upload, error) {
		return s.Builder.PutUpload(ctx, who.Project, in.SHA256, in.body)
	})
	route(s, "GET /v1/uploads/{sha256}", access.Read, "get-an-upload", "Get an upload", func(ctx context.Context, who caller, in *uploadRef) (api.Upload, error) {
		return s.Builder.Upload(ctx, who.Project, in.SHA256)
	})
}
