package store

import (
	"bytes"
	"context"
	"crypto/md5" //nolint:gosec // S3's own check of an upload
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
)

// A bucket holds the store's objects under a prefix on an S3 server.
type bucket struct {
	client       *minio.Core
	transport    *http.Transport
	name, prefix string
}

// explain keeps the cause as text, so that a connection that ends early cannot pass for a short object.
func (b *bucket) explain(ctx context.Context, verb, name string, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	answer, answered := errors.AsType[minio.ErrorResponse](err)
	switch {
	case answer.Code == minio.NoSuchKey:
		if name != formatName {
			if _, _, err := b.tail(ctx, formatName, 1); err != nil {
				return fmt.Errorf("%w: %s", errUnreachable, err.Error())
			}
		}
		return fmt.Errorf("%s: %w", b.url(name), fs.ErrNotExist)
	case answer.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return io.ErrUnexpectedEOF
	case answered:
		return fmt.Errorf("%s %s: the store answered %d %s: %s", verb, b.url(name), answer.StatusCode, answer.Code, err.Error())
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%w: %s %s: %s", errUnreachable, verb, b.url(name), err.Error())
}

func (b *bucket) url(name string) string { return s3Scheme + b.name + "/" + b.prefix + name }

// get reads a range into p, and returns how much of p it filled and the object's size.
func (b *bucket) get(ctx context.Context, name, byteRange string, p []byte) (n, size int64, err error) {
	var options minio.GetObjectOptions
	options.Set("Range", "bytes="+byteRange)
	body, info, header, err := b.client.GetObject(ctx, b.name, b.prefix+name, options)
	if err != nil {
		return 0, 0, b.explain(ctx, "read", name, err)
	}
	defer body.Close()
	n, size = info.Size, info.Size
	_, total, ranged := strings.Cut(header.Get("Content-Range"), "/")
	if ranged {
		size, err = strconv.ParseInt(total, 10, 64)
	}
	wantsStart := strings.HasPrefix(byteRange, "0-") || strings.HasPrefix(byteRange, "-")
	if err != nil || n < 0 || n > int64(len(p)) || !ranged && n > 0 && !wantsStart {
		return 0, 0, fmt.Errorf("read %s: the server did not answer with the range that was asked for", b.url(name))
	}
	_, err = io.ReadFull(body, p[:n])
	return n, size, b.explain(ctx, "read", name, err)
}

func (b *bucket) readAt(ctx context.Context, name string, p []byte, offset int64) error {
	if len(p) == 0 {
		return nil
	}
	n, _, err := b.get(ctx, name, fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1), p)
	if err == nil && n < int64(len(p)) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (b *bucket) tail(ctx context.Context, name string, n int64) ([]byte, int64, error) {
	p := make([]byte, n)
	n, size, err := b.get(ctx, name, fmt.Sprintf("-%d", n), p)
	if errors.Is(err, io.ErrUnexpectedEOF) { // an empty object has no range
		return nil, 0, nil
	}
	return p[:n], size, err
}

func (b *bucket) list(ctx context.Context, prefix string) (objects []object, err error) {
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if info.Err != nil {
			return nil, b.explain(ctx, "list", prefix, info.Err)
		}
		// A provider's console makes a folder as an empty object.
		if !strings.HasSuffix(info.Key, "/") {
			objects = append(objects, object{strings.TrimPrefix(info.Key, b.prefix+prefix), info.Size})
		}
	}
	// Not every service lists in order.
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.name, b.name) })
	// The iterator ends quietly with its context.
	return objects, ctx.Err()
}

func (b *bucket) put(ctx context.Context, name string, data []byte) error {
	sum := md5.Sum(data) //nolint:gosec // as above
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, bytes.NewReader(data), int64(len(data)),
		base64.StdEncoding.EncodeToString(sum[:]), "", minio.PutObjectOptions{DisableContentSha256: true})
	// Google Cloud Storage and R2 refuse a second write to a name within a second.
	if minio.ToErrorResponse(err).StatusCode == http.StatusTooManyRequests {
		if _, size, missing := b.tail(ctx, name, 1); missing == nil && size == int64(len(data)) {
			return nil
		}
	}
	return b.explain(ctx, "write", name, err)
}

func (b *bucket) remove(ctx context.Context, name string) error {
	// The library takes only Amazon's 204 for success. Others answer 200, or 404 if there was no such object.
	err := b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	if minio.ToErrorResponse(err).StatusCode == http.StatusOK {
		return nil
	}
	err = b.explain(ctx, "delete", name, err)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
