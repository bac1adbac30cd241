package rootfs

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
)

const tarBlock = 512

var errTruncated = errors.New("it is truncated: export or download it again")

// unpackArchive unpacks a tar that stands alone, where no name is a whiteout.
func (u *unpacker) unpackArchive(archive io.Reader) error {
	marked, err := readTar(archive, io.Discard, u.add)
	if err == nil && !marked {
		// With no digest to check, only the missing marker shows a cut between entries.
		return errTruncated
	}
	return err
}

// unpackLayer applies a layer whose uncompressed content has the digest diffID.
func (u *unpacker) unpackLayer(layer io.Reader, diffID string) error {
	u.beginLayer()
	hash := sha256.New()
	if _, err := readTar(layer, hash, u.addOrWhiteOut); err != nil {
		return err
	}
	if got := fmt.Sprintf("sha256:%x", hash.Sum(nil)); got != diffID {
		return fmt.Errorf("it is damaged: its digest is %s, and the image's configuration says %s", got, diffID)
	}
	return nil
}

// readTar passes each entry to add, and the whole uncompressed stream to
// witness. It reports whether the tar ended with its marker.
func readTar(compressed io.Reader, witness io.Writer, add func(*tar.Header, io.Reader) error) (marked bool, err error) {
	defer func() {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = errTruncated
		}
	}()
	plain, err := decompress(compressed)
	if err != nil {
		return false, err
	}
	defer plain.Close()
	stream := &tarStream{source: io.TeeReader(plain, witness)}
	entries := tar.NewReader(stream)
	for first := true; ; first = false {
		stream.zeros = 0
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			marked = stream.zeros >= tarBlock
			// Checksums follow the last entry.
			_, err = io.Copy(io.Discard, stream)
			return marked, err
		case first && stream.failure == nil && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			return false, errors.New("it is not a tar, plain or compressed with gzip, zstd, xz or bzip2")
		case errors.Is(err, tar.ErrHeader):
			return false, fmt.Errorf("it is damaged: %w", err)
		case err != nil:
			return false, err
		}
		if err := add(header, entries); err != nil {
			return false, fmt.Errorf("entry %.200q: %w", header.Name, err)
		}
		if _, err := io.Copy(io.Discard, entries); err != nil {
			return false, err
		}
	}
}

// tarStream notes what archive/tar does not tell: how a stream ended.
type tarStream struct {
	source io.Reader
	// zeros counts the zero bytes that were read last.
	zeros   int
	failure error
}

func (s *tarStream) Read(p []byte) (int, error) {
	n, err := s.source.Read(p)
	if kept := len(bytes.TrimRight(p[:n], "\x00")); kept > 0 {
		s.zeros = n - kept
	} else {
		s.zeros += n
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.failure = err
	}
	return n, err
}
