package rootfs

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// maxManifests bounds the search of a layout's indexes.
const maxManifests = 256

// folder is an unpacked archive. go-containerregistry's own readers are not
// used on it, since they would follow its links and open its devices.
type folder string

// findImage returns the image in an OCI layout or a `docker save` file, or nil
// if the archive is neither.
func findImage(archive folder) (*layered, error) {
	root := archive
	// `tar cf image.tar image/` puts everything one level down.
	if top, err := os.ReadDir(string(archive)); err == nil && len(top) == 1 && top[0].IsDir() {
		root = folder(path.Join(string(archive), top[0].Name()))
	}
	// Recent versions of Docker write both forms, and only this one is sure to be complete.
	var saved []savedImage
	if root.decode("manifest.json", "", &saved) == nil && len(saved) > 0 && saved[0].Config != "" {
		return root.savedImage(saved)
	}
	if _, err := root.layer("oci-layout"); err == nil {
		return root.layoutImage()
	}
	return nil, nil
}

// layer finds one of the archive's regular files.
func (f folder) layer(name string) (layer, error) {
	file, err := securejoin.SecureJoin(string(f), name)
	if err != nil {
		return layer{}, err
	}
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() {
		return layer{}, fmt.Errorf("it lacks the file %.200q: export it again", name)
	}
	return layer{info.Size(), func() (io.ReadCloser, error) { return os.Open(file) }}, nil
}

// decode reads a JSON file, and checks its digest if one is given.
func (f folder) decode(name, digest string, into any) error {
	file, err := f.layer(name)
	if err != nil {
		return err
	}
	content, err := file.open()
	if err != nil {
		return err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, maxDocument))
	if err == nil && digest != "" && digest != fmt.Sprintf("sha256:%x", sha256.Sum256(text)) {
		err = errors.New("it does not match its digest")
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("its file %.200q is damaged: %w", name, err)
	}
	return nil
}

func blobPath(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }

func (f folder) decodeBlob(d v1.Descriptor, into any) error {
	return f.decode(blobPath(d), d.Digest.String(), into)
}

// savedImage is an element of the manifest.json that `docker save` writes.
type savedImage struct {
	Config string
	Layers []string
	digest string // of Config, if it is known
}

func (f folder) layoutImage() (*layered, error) {
	var index v1.IndexManifest
	if err := f.decode("index.json", "", &index); err != nil {
		return nil, err
	}
	var images []savedImage
	var others []string
	for queue, seen := index.Manifests, 0; len(queue) > 0; queue, seen = queue[1:], seen+1 {
		var err error
		switch next := queue[0]; {
		case seen == maxManifests:
			err = fmt.Errorf("it lists more than %d manifests: export one image", maxManifests)
		case !runs(next.Platform):
			others = append(others, next.Platform.String())
		case next.MediaType.IsIndex():
			var nested v1.IndexManifest
			err = f.decodeBlob(next, &nested)
			queue = append(queue, nested.Manifests...)
		default:
			var manifest v1.Manifest
			err = f.decodeBlob(next, &manifest)
			if !manifest.Config.MediaType.IsConfig() {
				break // a signature, or some other artifact
			}
			found := savedImage{Config: blobPath(manifest.Config), digest: manifest.Config.Digest.String()}
			for _, layer := range manifest.Layers {
				found.Layers = append(found.Layers, blobPath(layer))
			}
			images = append(images, found)
		}
		if err != nil {
			return nil, err
		}
	}
	return f.savedImage(images, others...)
}

// savedImage picks the one image that a guest can run. Others names platforms
// that have been ruled out already.
func (f folder) savedImage(images []savedImage, others ...string) (*layered, error) {
	var chosen *layered
	var seen []string
	for _, candidate := range images {
		if slices.Contains(seen, candidate.Config) {
			continue // one image with several tags
		}
		seen = append(seen, candidate.Config)
		found := &layered{config: &v1.ConfigFile{}}
		if err := f.decode(candidate.Config, candidate.digest, found.config); err != nil {
			return nil, err
		}
		if platform := found.config.Platform(); !runs(platform) {
			others = append(others, platform.String())
			continue
		}
		if chosen != nil {
			return nil, errors.New("it holds more than one image: export only the one to use")
		}
		for _, name := range candidate.Layers {
			layer, err := f.layer(name)
			if err != nil {
				return nil, err
			}
			found.layers = append(found.layers, layer)
		}
		chosen = found
	}
	switch {
	case chosen != nil:
		return chosen, nil
	case len(others) > 0:
		return nil, wrongPlatform(others...)
	}
	return nil, errors.New("it holds no container image")
}
