package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
)

// BuildFiles is where a Dockerfile and its context are on this machine.
type BuildFiles struct{ Dockerfile, Context string }

// FindBuildFiles takes a path that is not given from the other.
func FindBuildFiles(dockerfilePath, contextDir string) BuildFiles {
	return BuildFiles{cmp.Or(dockerfilePath, filepath.Join(contextDir, "Dockerfile")), cmp.Or(contextDir, filepath.Dir(dockerfilePath))}
}

// ReadDockerfile returns the text that would be uploaded, which is the same however its lines end.
func (f BuildFiles) ReadDockerfile() (string, error) {
	file, err := fileAt(f.Dockerfile)()
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return dockerfile.Read(file)
}

// HashDockerfile is HashFile for that text.
func (f BuildFiles) HashDockerfile() (*api.Upload, error) { return hash(f.openDockerfile) }

// HashContext is HashFile for the context.
func (f BuildFiles) HashContext() (*api.Upload, error) { return hash(f.openContext) }

func (f BuildFiles) openDockerfile() (io.ReadCloser, error) {
	text, err := f.ReadDockerfile()
	return io.NopCloser(strings.NewReader(text)), err
}

// sendDockerfile checks the Dockerfile, uploads it and its context, and adds their hashes and the credentials for its images.
func (c *Client) sendDockerfile(ctx context.Context, create *api.TemplateCreate, progress UploadProgress) error {
	files := FindBuildFiles(create.Dockerfile, create.Context)
	text, err := files.ReadDockerfile()
	if err != nil {
		return fmt.Errorf("dockerfile: %w", err)
	}
	images, err := dockerfile.Check(text, dockerfile.Options{Args: create.BuildArgs, Target: create.Target})
	if err != nil {
		return api.Errorf(api.CodeInvalid, "%v", err)
	}
	if create.RegistryAuths == nil {
		create.RegistryAuths = map[string]api.RegistryAuth{}
		for _, image := range images {
			auth, err := registryAuth(ctx, image)
			if err != nil {
				return fmt.Errorf("image %q: %w", image, err)
			}
			if auth != nil {
				create.RegistryAuths[image] = *auth
			}
		}
	}
	sent, err := c.upload(ctx, files.Dockerfile, files.openDockerfile, create.DockerfileSHA256, progress)
	if err != nil {
		return fmt.Errorf("dockerfile: %w", err)
	}
	create.DockerfileSHA256 = sent.SHA256
	if sent, err = c.upload(ctx, files.Context, files.openContext, create.ContextSHA256, progress); err != nil {
		return fmt.Errorf("context: %w", err)
	}
	create.ContextSHA256 = sent.SHA256
	return nil
}
