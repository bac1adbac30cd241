// Package segment is the format in which the store holds a run of the ledger's actions.
//
//	1 byte    the format, 1
//	4 bytes   the size of the table, big-endian
//	table     compressed with zstd, and then sealed under the cluster key
//	bodies    each action's answer and then its content, sealed as they were before they came here
//
// For each action in turn, the table has four uvarints: the sizes of its ID, its
// record, its answer and its content. The ID and the record follow. So a decision
// reads only the table, and a replay one answer besides.
package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const (
	format     = 1
	headerSize = 5
)

// These fail only on invalid options.
var (
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	decoder, _ = zstd.NewReader(nil)
)

var errMalformed = errors.New("the segment is malformed")

// An Action is what a segment is made from. Answer and Content may be empty.
type Action struct {
	ID                      string
	Record, Answer, Content []byte
}

// Encode returns a segment that opens only under the same key and name.
func Encode(key *keyring.Key, name string, actions []Action) []byte {
	var table []byte
	for _, a := range actions {
		for _, size := range []int{len(a.ID), len(a.Record), len(a.Answer), len(a.Content)} {
			table = binary.AppendUvarint(table, uint64(size))
		}
		table = append(append(table, a.ID...), a.Record...)
	}
	sealed := key.Seal(name, encoder.EncodeAll(table, nil))
	data := append(binary.BigEndian.AppendUint32([]byte{format}, uint32(len(sealed))), sealed...)
	for _, a := range actions {
		data = append(append(data, a.Answer...), a.Content...)
	}
	return data
}

// An Entry is one action in a segment's table.
type Entry struct {
	ID     string
	Record []byte
	// AnswerAt is from the start of the segment. The content follows the answer.
	AnswerAt, AnswerSize, ContentSize int64
}

// ReadTable returns every entry of a segment, or an error.
func ReadTable(key *keyring.Key, name string, from *io.SectionReader) ([]Entry, error) {
	var header [headerSize]byte
	if _, err := from.ReadAt(header[:], 0); err != nil {
		return nil, err
	}
	if header[0] != format {
		return nil, fmt.Errorf("the segment has format %d, and this Cairn reads %d: upgrade hostd", header[0], format)
	}
	answersAt := headerSize + int64(binary.BigEndian.Uint32(header[1:]))
	if answersAt > from.Size() {
		return nil, errMalformed
	}
	sealed := make([]byte, answersAt-headerSize)
	if _, err := from.ReadAt(sealed, headerSize); err != nil {
		return nil, err
	}
	compressed, err := key.Open(name, sealed)
	if err != nil {
		return nil, err
	}
	table, err := decoder.DecodeAll(compressed, nil)
	if err != nil {
		return nil, err
	}
	return parseTable(table, answersAt, from.Size())
}

func parseTable(table []byte, answerAt, end int64) (entries []Entry, _ error) {
	for len(table) > 0 {
		var sizes [4]int64
		for i := range sizes {
			size, n := binary.Uvarint(table)
			if n <= 0 || size >= 1<<31 {
				return nil, errMalformed
			}
			sizes[i], table = int64(size), table[n:]
		}
		id, record, answer, content := sizes[0], sizes[1], sizes[2], sizes[3]
		if id+record > int64(len(table)) {
			return nil, errMalformed
		}
		entries = append(entries, Entry{string(table[:id]), table[id : id+record], answerAt, answer, content})
		table, answerAt = table[id+record:], answerAt+answer+content
	}
	if answerAt != end {
		return nil, errMalformed
	}
	return entries, nil
}
