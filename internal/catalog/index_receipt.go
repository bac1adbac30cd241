package catalog

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A record that was written together with its entries says so in its envelope,
// which spares FollowIndex a read for each write:
//
//	{"format":1,"data":…,"indexed":"SUM"}
//
// A host of 0.1.0 ignores that field, and drops it when it writes. SUM is of all
// that comes before the field, so an edit by hand voids it too.
const receiptFormat = `,"indexed":"%08x"}`

var receiptBytes = len(receipt(nil))

func receipt(before []byte) []byte {
	return fmt.Appendf(nil, receiptFormat, crc32.ChecksumIEEE(before))
}

// withReceipt adds the field to an envelope.
func withReceipt(envelope []byte) string {
	before := bytes.TrimSuffix(envelope, []byte("}"))
	return string(before) + string(receipt(before))
}

func hasReceipt(kv *mvccpb.KeyValue) bool {
	at := len(kv.Value) - receiptBytes
	return at > 0 && bytes.Equal(kv.Value[at:], receipt(kv.Value[:at]))
}
