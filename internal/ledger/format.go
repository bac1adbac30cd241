package ledger

import (
	"bytes"
	"encoding/base64"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// The catalog's envelope begins with one of these. They differ in nothing else.
const (
	plainFormat   = `{"format":1,`
	archiveFormat = `{"format":2,`
)

// archiveNotice is in the records that keep out a release which knows no archive,
// and so would take an archived action for absent. Once it is set they are stored
// in a format that such a release refuses.
type archiveNotice struct {
	Archived bool `json:"archived,omitempty"`
}

func (n archiveNotice) noticed() bool { return n.Archived }

type noticer interface{ noticed() bool }

func put(key string, value any) clientv3.Op {
	encoded, err := catalog.Encode(value)
	if err != nil {
		panic(err) // only this package's own types are stored
	}
	if n, ok := value.(noticer); ok && n.noticed() {
		encoded = archiveFormat + strings.TrimPrefix(encoded, plainFormat)
	}
	return clientv3.OpPut(key, encoded)
}

// decode reads kv, and leaves into alone if kv is nil.
func decode(kv *mvccpb.KeyValue, into any) error {
	if kv == nil {
		return nil
	}
	raw := kv.Value
	if _, ok := into.(noticer); ok && bytes.HasPrefix(raw, []byte(archiveFormat)) {
		raw = append([]byte(plainFormat), raw[len(archiveFormat):]...)
	}
	return catalog.Decode(kv.Key, raw, into)
}

// decodeBytes is decode for a []byte. It spares a decision JSON's several passes over it.
func decodeBytes(kv *mvccpb.KeyValue) (data []byte, err error) {
	text, begins := bytes.CutPrefix(kv.GetValue(), []byte(plainFormat+`"data":"`))
	text, ends := bytes.CutSuffix(text, []byte(`"}`))
	data, err = base64.StdEncoding.AppendDecode(nil, text)
	if !begins || !ends || err != nil {
		data = nil
		err = decode(kv, &data)
	}
	return data, err
}
