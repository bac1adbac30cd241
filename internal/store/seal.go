package store

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"
)

// In an encrypted pack, each blob and the index is stored in an envelope, with
// integers in little-endian order.
//
//	header  "CSL1", the data key's ID (8), the envelope's length (4) and offset (4),
//	        CRC-32C of the above (4)
//	body    AES-256-GCM ciphertext and its tag (16)
//
// Each pack has its own AES key, derived from the data key and the pack's ID. The
// nonce is the 12 bytes before the checksum, which the offset makes unique, and
// the header is the associated data. So an envelope opens nowhere but in its place.
//
// The header lets one read suffice. Its checksum tells a changed byte from a key that is missing.
const (
	headerSize   = 24
	sealOverhead = headerSize + 16
)

var (
	sealMagic = []byte("CSL1")
	errForged = fmt.Errorf("%w: it fails authentication", ErrCorrupt)

	// plaintexts has buffers for one blob's frame.
	plaintexts = sync.Pool{New: func() any { return new([]byte) }}
)

func isSealed(stored []byte) bool { return bytes.HasPrefix(stored, sealMagic) }

func nonce(envelope []byte) []byte { return envelope[8:20] }

// forPack cannot fail, as the sizes are fixed.
func (k *dataKey) forPack(id packID) cipher.AEAD {
	return must(cipher.NewGCM(must(aes.NewCipher(must(hkdf.Key(sha256.New, k.secret, id[:], "cairn pack 2", 32))))))
}

// appendBlob adds a frame or the index to the pack's data, in an envelope if the pack has a key.
func (p *packBuilder) appendBlob(data, plain []byte) []byte {
	if p.key == noKey {
		return append(data, plain...)
	}
	le, start := binary.LittleEndian, len(data)
	header := le.AppendUint64(append(p.header[:0], sealMagic...), uint64(p.key))
	header = le.AppendUint32(le.AppendUint32(header, uint32(len(plain)+sealOverhead)), uint32(start))
	header = le.AppendUint32(header, crc32.Checksum(header, castagnoli))
	return p.cipher.Seal(append(data, header...), nonce(header), plain, header)
}

// parseHeader returns the key and the length of the envelope that data starts with, if it belongs at that offset.
func parseHeader(data []byte, offset uint32) (key keyID, length int, ok bool) {
	le := binary.LittleEndian
	if len(data) < sealOverhead || !isSealed(data) || le.Uint32(data[16:]) != offset || le.Uint32(data[20:]) != crc32.Checksum(data[:20], castagnoli) {
		return noKey, 0, false
	}
	length = int(le.Uint32(data[12:]))
	return keyID(le.Uint64(data[4:])), length, length >= sealOverhead && length <= len(data)
}

// A packKey names the cipher of one pack.
type packKey struct {
	pack packID
	key  keyID
}

// unseal returns what an envelope holds, in *buf, or else stored itself, which is in no envelope.
// It uses only the keys that are in memory.
func (s *Store) unseal(stored []byte, at place, buf *[]byte) ([]byte, error) {
	if !isSealed(stored) {
		return stored, nil
	}
	id, length, ok := parseHeader(stored, at.offset)
	if !ok || length != len(stored) {
		return nil, errForged
	}
	aead, ok := s.ciphers.Get(packKey{at.pack, id})
	if !ok {
		key := s.keys.get(id)
		if key == nil {
			return nil, missingKey(id)
		}
		aead = key.forPack(at.pack)
		s.ciphers.Add(packKey{at.pack, id}, aead)
	}
	plain, err := aead.Open((*buf)[:0], nonce(stored), stored[headerSize:], stored[:headerSize])
	if err != nil {
		return nil, errForged
	}
	*buf = plain
	return plain, nil
}

// fetchKeyOf brings the key of an envelope into memory.
func (s *Store) fetchKeyOf(ctx context.Context, stored []byte, at place) error {
	if id, _, ok := parseHeader(stored, at.offset); ok {
		return s.fetchKey(ctx, id)
	}
	return nil
}

// decodeStored is decode for a blob as it is in its pack, which it leaves unchanged for the cache.
func (s *Store) decodeStored(stored []byte, r ref, level int, scratch []byte) (blob, error) {
	buf := plaintexts.Get().(*[]byte)
	defer plaintexts.Put(buf)
	frame, err := s.unseal(stored, r.place, buf)
	if err != nil {
		return blob{}, err
	}
	return s.decode(frame, r.hash, level, scratch)
}

// salvageSealed adds to found the blobs that open in what is left of an encrypted pack.
func (s *Store) salvageSealed(found *packBuilder, origin packID, data []byte) {
	var buf []byte
	for at := 0; at < len(data); at++ {
		_, length, ok := parseHeader(data[at:], uint32(at))
		if !ok {
			continue
		}
		frame, err := s.unseal(data[at:at+length], place{origin, uint32(at)}, &buf)
		if sum, ok := s.identify(frame); ok && err == nil {
			found.add(sum, frame)
			at += length - 1
		}
	}
}
