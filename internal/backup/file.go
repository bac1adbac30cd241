// Package backup copies what Cairn keeps in etcd to a file, and back.
//
// The file is lines of JSON, compressed with gzip: a header, and then each key
// with its value, all from one moment.
//
//	{"cairn_backup":1,"created_at":"…","cluster_id":"clu_…","key_id":"…"}
//	{"key":"/cairn/cluster","value":{"format":1,"data":{…}}}
//	{"key":"/cairn/requests/…","value":{…},"expires":true}
//
// Hosts and pins describe running processes, and are left out. So is whatever
// else has a lease, except Idempotency-Keys.
package backup

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
)

const (
	format = 1
	root   = "/cairn/"
	// pageSize keeps a page of the largest records within reason.
	pageSize = 64
)

// Header describes a backup.
type Header struct {
	Format    int       `json:"cairn_backup"`
	CreatedAt time.Time `json:"created_at"`
	ClusterID string    `json:"cluster_id"`
	// KeyID tells which cluster key opens it.
	KeyID string `json:"key_id"`
}

type entry struct {
	Key     string          `json:"key"`
	Value   json.RawMessage `json:"value"`
	Expires bool            `json:"expires,omitempty"`
}

// Write writes a backup of a cluster that may be in use.
func Write(ctx context.Context, c *catalog.Catalog, to io.Writer) error {
	identity, revision, err := c.Identity(ctx)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(to)
	lines := json.NewEncoder(zipped)
	lines.SetEscapeHTML(false) // values are compared byte for byte
	if err := lines.Encode(Header{format, time.Now().UTC(), identity.ID, identity.KeyID}); err != nil {
		return err
	}
	for from := root; ; {
		resp, err := c.Txn(ctx, nil, clientv3.OpGet(from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(root)), clientv3.WithRev(revision), clientv3.WithLimit(pageSize)))
		if err != nil {
			return err
		}
		page := resp.Responses[0].GetResponseRange()
		for _, kv := range page.Kvs {
			e := entry{string(kv.Key), kv.Value, kv.Lease != 0}
			from = e.Key + "\x00"
			if e.lasts() {
				if err := lines.Encode(e); err != nil {
					return fmt.Errorf("%s: %w", e.Key, err)
				}
			}
		}
		if !page.More {
			return zipped.Close()
		}
	}
}

func (e entry) lasts() bool {
	if e.Expires {
		return strings.HasPrefix(e.Key, catalog.RequestPrefix)
	}
	return !strings.HasPrefix(e.Key, cluster.Prefix) && !strings.HasPrefix(e.Key, catalog.PinPrefix) && !catalog.IsIndexKey(e.Key)
}

// read calls each for every entry of the backup at path. It returns nil only if
// the file is whole, which gzip's checksum shows at its end.
func read(path string, each func(entry) error) (header Header, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return header, err
	}
	defer file.Close()
	zipped, err := gzip.NewReader(file)
	if err != nil {
		return header, fmt.Errorf("%s is not a file from `cairn backup`", path)
	}
	lines := json.NewDecoder(zipped)
	switch err := lines.Decode(&header); {
	case header.Format > format:
		return header, fmt.Errorf("%s has backup format %d, and this Cairn reads %d: upgrade hostd", path, header.Format, format)
	case err != nil || header.Format == 0:
		return header, fmt.Errorf("%s is damaged, or is not a file from `cairn backup`", path)
	}
	for {
		var e entry
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			return header, nil
		} else if err != nil {
			return header, fmt.Errorf("%s is damaged or cut short: %w", path, err)
		}
		if !strings.HasPrefix(e.Key, root) {
			return header, fmt.Errorf("%s holds the key %q, which is not Cairn's", path, e.Key)
		}
		if err := each(e); err != nil {
			return header, err
		}
	}
}
