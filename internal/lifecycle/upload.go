package lifecycle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

type uploadRecord struct {
	Image     store.Image `json:"image"`
	CreatedAt time.Time   `json:"created_at"`
}

func uploadKey(project, sum string) string { return "uploads/" + project + "/" + sum }

// PutUpload stores a file for a project's templates, if it has the SHA-256 sum.
func (m *Manager) PutUpload(ctx context.Context, project, sum string, content io.Reader) (api.Upload, error) {
	hash := sha256.New()
	stored, err := m.Machines.Store.Put(ctx, io.TeeReader(content, hash))
	if err != nil {
		return api.Upload{}, err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != sum {
		return api.Upload{}, api.Errorf(api.CodeInvalid, "the upload's SHA-256 is %s, not %q: did the file change while it was sent?", got, sum)
	}
	err = m.Catalog.Save(ctx, uploadKey(project, sum), uploadRecord{Image: stored, CreatedAt: time.Now().UTC()})
	return api.Upload{SHA256: sum, Size: stored.Size}, err
}

// Upload describes a file that PutUpload stored.
func (m *Manager) Upload(ctx context.Context, project, sum string) (api.Upload, error) {
	stored, err := m.upload(ctx, project, sum)
	if err == nil && m.Machines.Store.Check(ctx, stored) != nil {
		err = api.Errorf(api.CodeNotFound, "upload %s is damaged: send it again", sum)
	}
	return api.Upload{SHA256: sum, Size: stored.Size}, err
}

func (m *Manager) upload(ctx context.Context, project, sum string) (store.Image, error) {
	var record uploadRecord
	found, err := m.Catalog.Load(ctx, uploadKey(project, sum), &record)
	if err == nil && !found {
		err = api.Errorf(api.CodeNotFound, "project %q has no upload with the SHA-256 %q", project, sum)
	}
	return record.Image, err
}
