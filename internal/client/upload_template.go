package client

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CreateTemplate starts a build from what is on this machine. It uploads the
// image archive, or the Dockerfile and its context, and the files' sources, and
// sends Docker's credentials for each image's registry. A hash that create
// already has must still be right. Progress may be nil.
func (c *Client) CreateTemplate(ctx context.Context, create api.TemplateCreate, progress UploadProgress) (*api.Template, error) {
	create.Files = maps.Clone(create.Files)
	for name, file := range api.Sorted(create.Files) {
		if file.Source == "" {
			continue
		}
		upload, err := c.upload(ctx, file.Source, fileAt(file.Source), file.SHA256, progress)
		if err != nil {
			return nil, fmt.Errorf("%s.source: %w", api.Key("files", name), err)
		}
		file.SHA256 = upload.SHA256
		create.Files[name] = file
	}
	if path := create.ImageArchive; path != "" {
		upload, err := c.upload(ctx, path, archiveAt(path), create.ImageArchiveSHA256, progress)
		if err != nil {
			return nil, fmt.Errorf("image_archive: %w", err)
		}
		create.ImageArchiveSHA256 = upload.SHA256
	}
	if create.Dockerfile != "" || create.Context != "" {
		if err := c.sendDockerfile(ctx, &create, progress); err != nil {
			return nil, err
		}
	}
	if err := create.Validate(); err != nil {
		return nil, err
	}
	if create.FromRegistry() && create.RegistryAuth == nil {
		var err error
		if create.RegistryAuth, err = registryAuth(ctx, create.Image); err != nil {
			return nil, fmt.Errorf("image: %w", err)
		}
	}
	return c.Templates.Create(ctx, create)
}

// HashArchive is HashFile for an image archive, which may be an OCI layout's directory.
func HashArchive(path string) (*api.Upload, error) { return hash(archiveAt(path)) }

func archiveAt(path string) opener {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return fileAt(path)
	}
	return func() (io.ReadCloser, error) {
		if _, err := os.Stat(filepath.Join(path, "oci-layout")); err != nil {
			return nil, fmt.Errorf("%s is a directory but not an OCI layout (%w): for a root filesystem, give a tar of it", path, err)
		}
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(packLayout(writer, path)) }()
		return reader, nil
	}
}

// packLayout writes a tar of names and content only, so that a layout has the
// same hash wherever it is copied or checked out.
func packLayout(w io.Writer, dir string) error {
	archive := tar.NewWriter(w)
	add := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := filepath.Join(dir, filepath.FromSlash(name))
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		content, err := fileAt(path)()
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: info.Size()}); err != nil {
			return err
		}
		_, err = io.Copy(archive, content)
		return err
	}
	for _, part := range []string{"oci-layout", "index.json", "blobs"} {
		if err := fs.WalkDir(os.DirFS(dir), part, add); err != nil {
			return fmt.Errorf("read the OCI layout %s: %w", dir, err)
		}
	}
	return archive.Close()
}
