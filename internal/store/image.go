package store

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/zeebo/blake3"
)

const maxImageSize = 1 << 56

// An Image names immutable content. Equal Images have equal content, but equal
// content may be stored twice: compare Digests to compare content.
//
// In JSON it is a version, the size and, unless the content is all zeros, the
// root node's hash, pack, offset and length in hexadecimal.
type Image struct {
	Size int64
	root ref
}

// Zero returns the image of size zero bytes, which needs nothing stored.
func Zero(size int64) Image { return Image{Size: size} }

// Digest identifies the image's size and content, wherever and however it was stored.
func (im Image) Digest() string {
	var sum hash
	material := binary.LittleEndian.AppendUint64(im.root.hash[:], uint64(im.Size))
	blake3.DeriveKey("cairn image 1", material, sum[:])
	return "blake3:" + hex.EncodeToString(sum[:])
}

type imageJSON struct {
	Version int    `json:"version"`
	Size    int64  `json:"size"`
	Root    string `json:"root,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (im Image) MarshalJSON() ([]byte, error) {
	out := imageJSON{Version: formatVersion, Size: im.Size}
	if !im.root.isZero() {
		root, err := binary.Append(nil, binary.LittleEndian, storedRef{
			im.root.hash, im.root.pack, im.root.offset, im.root.length,
		})
		if err != nil {
			return nil, err
		}
		out.Root = hex.EncodeToString(root)
	}
	return json.Marshal(out)
}

// UnmarshalJSON implements [json.Unmarshaler]. It refuses a newer format.
func (im *Image) UnmarshalJSON(data []byte) error {
	var in imageJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return fmt.Errorf("image: %w", err)
	}
	if in.Version > formatVersion {
		return newerFormat("image", in.Version)
	}
	out := Image{Size: in.Size}
	if in.Root != "" {
		var root storedRef
		raw, err := hex.DecodeString(in.Root)
		if err == nil {
			_, err = binary.Decode(raw, binary.LittleEndian, &root)
		}
		out.root = ref{root.Hash, place{root.Pack, root.Offset}, root.Length}
		if err != nil || len(raw) != binary.Size(root) || !out.root.valid() {
			return fmt.Errorf("image: root %q is %w", in.Root, ErrCorrupt)
		}
	}
	if err := out.validate(); err != nil {
		return err
	}
	*im = out
	return nil
}

type storedRef struct {
	Hash           hash
	Pack           packID
	Offset, Length uint32
}

func (im Image) validate() error {
	if im.Size < 0 || im.Size > maxImageSize {
		return fmt.Errorf("image: a size of %d bytes is out of range", im.Size)
	}
	return nil
}

func (s *Store) chunkCount(im Image) int64 { return (im.Size + s.chunkSize - 1) / s.chunkSize }

// height returns the level of the image's root. Chunks are at level 0 and leaves at level 1.
func (s *Store) height(im Image) int {
	level := 1
	for span(level) < s.chunkCount(im) {
		level++
	}
	return level
}
