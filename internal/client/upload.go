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

// HashFile returns what UploadFile would, without sending anything.
func HashFile(path string) (*api.Upload, error) {
	// Checked before opening, since opening a pipe can block for ever.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return nil, err
	}
	return &api.Upload{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size}, nil
}

// UploadFile streams a file to hostd, unless hostd has its content already.
func (c *Client) UploadFile(ctx context.Context, path string) (*api.Upload, error) {
	upload, err := HashFile(path)
	if err != nil {
		return nil, err
	}
	held, err := get[api.Upload](ctx, c, nil, "uploads", upload.SHA256)
	if !api.HasCode(err, api.CodeNotFound) {
		return held, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	put := &request{method: http.MethodPut, path: []string{"uploads", upload.SHA256}, body: io.NewSectionReader(file, 0, upload.Size)}
	if err := c.do(ctx, put, nil); err != nil {
		return nil, fmt.Errorf("uploading %s: %w", path, err)
	}
	return upload, nil
}
