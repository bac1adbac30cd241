package backup

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const historyKey = root + "history"

// history says how etcd's data relates to what hosts have seen of it. A cluster
// that has never gone back in time has none.
type history struct {
	// RestoredAt is when MakeSafe last ran. Revisions from before then mean nothing.
	RestoredAt time.Time `json:"restored_at,omitzero"`
	// NoticedBy is a host that has since found etcd to have gone back. It stops
	// the hosts that could not tell by themselves.
	NoticedBy string `json:"noticed_by,omitempty"`
}

// readHistory also returns etcd's present revision.
func readHistory(ctx context.Context, c *catalog.Catalog) (h history, revision int64, _ error) {
	resp, err := c.Txn(ctx, nil, clientv3.OpGet(historyKey))
	if err != nil {
		return h, 0, err
	}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		err = catalog.Decode(kv.Key, kv.Value, &h)
	}
	return h, resp.Header.Revision, err
}

func (h history) write(ctx context.Context, c *catalog.Catalog, when ...clientv3.Cmp) error {
	text, err := catalog.Encode(h)
	if err != nil {
		return err
	}
	_, err = c.Txn(ctx, when, clientv3.OpPut(historyKey, text))
	return err
}
