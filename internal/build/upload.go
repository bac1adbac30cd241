package build

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// PutUpload stores a file for a project's templates, if it has the SHA-256 sum.
func (b *Builder) PutUpload(ctx context.Context, project, sum string, content io.Reader) (api.Upload, error) {
	if err := b.Catalog.CheckStorage(ctx, project, "it can take no upload"); err != nil {
		return api.Upload{}, err
	}
	ctx, unpin, err := b.Catalog.Pinned(ctx, b.HostID)
	if err != nil {
		return api.Upload{}, err
	}
	defer unpin()
	hash := sha256.New()
	stored, err := b.Store.Put(ctx, io.TeeReader(content, hash))
	if err != nil {
		return api.Upload{}, err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != sum {
		return api.Upload{}, api.Errorf(api.CodeInvalid, "the upload's SHA-256 is %s, not %q: did the file change while it was sent?", got, sum)
	}
	return api.Upload{SHA256: sum, Size: stored.Size}, b.Catalog.SaveUpload(ctx, project, sum, stored)
}

// Upload describes a file that PutUpload stored.
func (b *Builder) Upload(ctx context.Context, project, sum string) (api.Upload, error) {
	stored, err := b.Catalog.UseUpload(ctx, project, sum)
	if err == nil {
		err = b.Store.Check(store.WithoutSearch(ctx), stored)
	}
	if store.IsDamage(err) {
		err = api.Errorf(api.CodeNotFound, "upload %s is damaged: send it again", sum)
	}
	return api.Upload{SHA256: sum, Size: stored.Size}, err
}
