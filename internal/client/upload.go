package client

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// UploadProgress hears how many bytes of the file at path have been sent. A
// retry starts again from 0. It may be called from any goroutine.
type UploadProgress func(path string, sent, size int64)

// opener starts a read of the same content each time.
type opener func() (io.ReadCloser, error)

// stream is a request's body that is not held in memory.
type stream struct {
	size int64
	open opener
}

// HashFile returns what UploadFile would, without sending anything.
func HashFile(path string) (*api.Upload, error) { return hash(fileAt(path)) }

// UploadFile streams a file to hostd, unless hostd has its content already.
func (c *Client) UploadFile(ctx context.Context, path string) (*api.Upload, error) {
	return c.upload(ctx, path, fileAt(path), "", nil)
}

func fileAt(path string) opener {
	return func() (io.ReadCloser, error) {
		// Checked before opening, since opening a pipe can block for ever.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", path)
		}
		return os.Open(path)
	}
}

func hash(open opener) (*api.Upload, error) {
	content, err := open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	sum := sha256.New()
	size, err := io.Copy(sum, content)
	if err != nil {
		return nil, err
	}
	return &api.Upload{SHA256: hex.EncodeToString(sum.Sum(nil)), Size: size}, nil
}

// upload sends content that must have the SHA-256 planned, if that is set.
func (c *Client) upload(ctx context.Context, path string, open opener, planned string, progress UploadProgress) (*api.Upload, error) {
	upload, err := hash(open)
	if err != nil {
		return nil, err
	}
	if planned != "" && planned != upload.SHA256 {
		return nil, fmt.Errorf("%s has changed since the plan: plan again", path)
	}
	held, err := get[api.Upload](ctx, c, nil, "uploads", upload.SHA256)
	if !api.HasCode(err, api.CodeNotFound) {
		return held, err
	}
	body := stream{upload.Size, func() (io.ReadCloser, error) {
		content, err := open()
		if err != nil || progress == nil {
			return content, err
		}
		return &counted{ReadCloser: content, report: func(sent int64) { progress(path, sent, upload.Size) }}, nil
	}}
	if err := c.do(ctx, &request{method: http.MethodPut, path: []string{"uploads", upload.SHA256}, body: body}, nil); err != nil {
		return nil, fmt.Errorf("uploading %s: %w", path, err)
	}
	return upload, nil
}

type counted struct {
	io.ReadCloser
	read   int64
	report func(int64)
}

func (c *counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.read += int64(n)
	c.report(c.read)
	return n, err
}
