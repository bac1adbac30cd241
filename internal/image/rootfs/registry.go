package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// stallTimeout is how long a registry may send nothing.
const stallTimeout = 2 * time.Minute

// Dial opens every connection of a pull: to the registry, to its token service
// and to wherever they redirect.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Credentials are a password with its user, or one of the tokens.
type Credentials struct{ Username, Password, IdentityToken, RegistryToken string }

// Remote is an image in a registry, fixed by its digest.
type Remote struct {
	// Digest is what the reference named. For an image with several platforms
	// it is that of their index, as `docker pull` prints it.
	Digest string

	image   v1.Image
	explain func(error) error
}

// Resolve asks a registry, once, which image a reference names. Auth may be nil.
// The result holds the credentials, and can be used until ctx ends.
func Resolve(ctx context.Context, reference string, auth *Credentials, dial Dial) (*Remote, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	authenticator := authn.Anonymous
	if auth != nil {
		authenticator = authn.FromConfig(authn.AuthConfig{
			Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
		})
	}
	// No proxy: it would make the connections that dial is there to judge.
	connections := &http.Transport{DialContext: dial.impatient}
	context.AfterFunc(ctx, connections.CloseIdleConnections)
	r := &Remote{explain: func(err error) error { return explain(err, ref.Context().RegistryStr(), auth != nil) }}
	found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithAuth(authenticator), remote.WithTransport(connections), remote.WithUserAgent("cairn"))
	if err == nil {
		r.Digest = found.Digest.String()
		r.image, err = forGuests(found)
	}
	if err != nil {
		return nil, r.explain(err)
	}
	return r, nil
}

func forGuests(found *remote.Descriptor) (v1.Image, error) {
	if !found.MediaType.IsIndex() {
		return found.Image()
	}
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	list, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var others []string
	for _, entry := range list.Manifests {
		if runs(entry.Platform) {
			return index.Image(entry.Digest)
		}
		others = append(others, entry.Platform.String())
	}
	return nil, wrongPlatform(others...)
}

// explain leaves out what the registry said, which could echo the credentials.
func explain(err error, registry string, hadAuth bool) error {
	refusal, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	switch status := refusal.StatusCode; {
	case status == http.StatusNotFound:
		return fmt.Errorf("%s does not have it: check the name and the tag", registry)
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return fmt.Errorf("%s answered %d %s", registry, status, http.StatusText(status))
	case hadAuth:
		return fmt.Errorf("%s refused the credentials, or has no such image: check the name, and run `docker login %[1]s` again where Terraform or cairn runs", registry)
	}
	return fmt.Errorf("%s wants credentials, or has no such image: check the name, and run `docker login %[1]s` where Terraform or cairn runs", registry)
}

// manifest returns one whose configuration is safe to read whole.
func (r *Remote) manifest() (*v1.Manifest, error) {
	manifest, err := r.image.Manifest()
	if err != nil {
		return nil, err
	}
	if config := manifest.Config; !config.MediaType.IsConfig() || config.Size < 0 || config.Size > maxDocument {
		return nil, fmt.Errorf("it is not a container image: its configuration is %d bytes of %.100q", config.Size, config.MediaType)
	}
	return manifest, nil
}

// Config downloads the image's settings alone.
func (r *Remote) Config() (_ Config, err error) {
	defer func() { err = r.explain(err) }()
	if _, err := r.manifest(); err != nil {
		return Config{}, err
	}
	file, err := r.image.ConfigFile()
	if err != nil {
		return Config{}, err
	}
	if platform := file.Platform(); !runs(platform) {
		return Config{}, wrongPlatform(platform.String())
	}
	return settings(file.Config)
}

// Unpack downloads the image, and checks each part against its digest.
func (r *Remote) Unpack(ctx context.Context, o Options) (_ *Tree, err error) {
	defer func() { err = r.explain(err) }()
	manifest, err := r.manifest()
	if err != nil {
		return nil, err
	}
	var layers layersJob
	if layers.Config, err = r.image.RawConfigFile(); err != nil {
		return nil, err
	}
	for _, descriptor := range manifest.Layers {
		layers.Sizes = append(layers.Sizes, descriptor.Size)
	}
	return stage(ctx, o, job{Layers: &layers}, func(input io.Writer) error {
		for i, descriptor := range manifest.Layers {
			if err := r.download(input, descriptor); err != nil {
				return fmt.Errorf("layer %d of %d: %w", i+1, len(manifest.Layers), err)
			}
		}
		return nil
	})
}

// download writes a layer as it is stored. Its size is how the jail finds the next.
func (r *Remote) download(to io.Writer, descriptor v1.Descriptor) error {
	blob, err := r.image.LayerByDigest(descriptor.Digest)
	if err != nil {
		return err
	}
	content, err := blob.Compressed()
	if err != nil {
		return err
	}
	defer content.Close()
	// The digest is checked by the read that finds the end.
	size, err := io.Copy(to, io.LimitReader(content, descriptor.Size+1))
	if err == nil && size != descriptor.Size {
		return fmt.Errorf("it is damaged: it does not have the %d bytes that the manifest gives it", descriptor.Size)
	}
	return err
}

func (dial Dial) impatient(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallingConn{conn}, nil
}

// stallingConn fails a read that gets nothing for stallTimeout.
type stallingConn struct{ net.Conn }

func (c stallingConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write extends the wait of a read that began while the connection was idle.
func (c stallingConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
