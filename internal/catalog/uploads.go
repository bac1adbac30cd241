package catalog

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	uploadPrefix = valuePrefix + "uploads/"

	// UploadRetention is how long an upload is kept after its last use, to within a day.
	UploadRetention = 7 * 24 * time.Hour
	uploadRenewal   = 24 * time.Hour
)

// upload is the value at /cairn/values/uploads/PROJECT/SHA256, and that of a step's result.
type upload struct {
	Image  store.Image `json:"image"`
	UsedAt time.Time   `json:"used_at"`
}

func unchangedSince(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// SaveUpload records a file that is in the store. The caller has been Pinned since before it stored it.
func (c *Catalog) SaveUpload(ctx context.Context, project, sum string, image store.Image) error {
	return c.keep(ctx, uploadPrefix+project+"/"+sum, image)
}

func (c *Catalog) keep(ctx context.Context, key string, image store.Image) error {
	var t txn
	t.requirePin(ctx)
	t.put(key, upload{image, time.Now().UTC()})
	return t.commit(ctx, c.Etcd)
}

// UseUpload returns an upload's image, and puts off its expiry.
func (c *Catalog) UseUpload(ctx context.Context, project, sum string) (store.Image, error) {
	image, found, err := c.renew(ctx, uploadPrefix+project+"/"+sum)
	if err == nil && !found {
		err = api.Errorf(api.CodeNotFound, "project %q has no upload with the SHA-256 %q", project, sum)
	}
	return image, err
}

func (c *Catalog) renew(ctx context.Context, key string) (_ store.Image, found bool, _ error) {
	for {
		var record upload
		revision, err := load(ctx, c.Etcd, key, &record)
		if err != nil || revision == 0 || time.Since(record.UsedAt) < uploadRenewal {
			return record.Image, revision != 0, err
		}
		// This needs no pin, since the record holds the image throughout.
		var t txn
		t.require(unchangedSince(key, revision), errRaced)
		t.put(key, upload{record.Image, time.Now().UTC()})
		if err := t.commit(ctx, c.Etcd); !errors.Is(err, errRaced) {
			return record.Image, true, err
		}
	}
}

// ExpireUploads forgets the uploads, and the results of steps, that had gone unused for UploadRetention at now.
func (c *Catalog) ExpireUploads(ctx context.Context, now time.Time) error {
	for kv, err := range scan(ctx, c.Etcd, uploadPrefix, 0) {
		var record upload
		if err == nil {
			err = Decode(kv.Key, kv.Value, &record)
		}
		if err == nil && now.Sub(record.UsedAt) >= UploadRetention {
			var t txn
			t.require(unchangedSince(string(kv.Key), kv.ModRevision), errRaced)
			t.delete(string(kv.Key))
			err = t.commit(ctx, c.Etcd)
		}
		if err != nil && !errors.Is(err, errRaced) {
			return err
		}
	}
	return nil
}

// uploadRoots calls an upload optional, since a client sends a damaged one again.
func uploadRoots(kv *mvccpb.KeyValue) ([]Root, error) {
	var record upload
	err := Decode(kv.Key, kv.Value, &record)
	return []Root{{"upload " + strings.TrimPrefix(string(kv.Key), uploadPrefix), record.Image, true}}, err
}
