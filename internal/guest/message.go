package guest

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	messageVersion = 1
	// maxMessageBytes has room for the largest identity that the API accepts.
	maxMessageBytes = 2 << 20
	// maxAnswerBytes is less, as hostd asks every guest, and trusts none.
	maxAnswerBytes = 16 << 10
)

// Message is a control call, or its answer. On the wire it is a version in one
// byte, its length, and then each field's length and bytes. A length is four
// bytes, most significant first.
type Message [][]byte

var errBadMessage = errors.New("a control message is malformed")

// Field is empty for a field that an earlier release did not send.
func (m Message) Field(i int) []byte {
	if i >= len(m) {
		return nil
	}
	return m[i]
}

// Send writes m in one piece.
func (m Message) Send(w io.Writer) error {
	data := make([]byte, 5, 512)
	data[0] = messageVersion
	for _, field := range m {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
	}
	binary.BigEndian.PutUint32(data[1:], uint32(len(data)-5))
	_, err := w.Write(data)
	return err
}

// ReadMessage reads nothing beyond the message.
func ReadMessage(r io.Reader) (Message, error) { return readMessage(r, maxMessageBytes) }

func readMessage(r io.Reader, limit uint32) (Message, error) {
	var head [5]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	if head[0] > messageVersion {
		return nil, api.Errorf(api.CodeIncompatible, "a control message has version %d, and this side reads %d: upgrade hostd, or build the template again", head[0], messageVersion)
	}
	size := binary.BigEndian.Uint32(head[1:])
	if head[0] != messageVersion || size > limit {
		return nil, errBadMessage
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	const maxFields = 16
	m := make(Message, 0, maxFields)
	for len(data) > 0 {
		if len(m) == maxFields || len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
			return nil, errBadMessage
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		m, data = append(m, data[4:end:end]), data[end:]
	}
	return m, nil
}
