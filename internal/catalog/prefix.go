package catalog

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CompleteID returns the one ID that ref begins, among the keys that are dir
// and an ID. If there is none, or ref is no prefix, it returns ref.
func (c *Catalog) CompleteID(ctx context.Context, kind, dir, ref string) (string, error) {
	return completeID(ctx, c.Etcd, kind, dir, ref)
}

// CompleteValueID is CompleteID for the keys of Load and Save.
func (c *Catalog) CompleteValueID(ctx context.Context, kind, dir, ref string) (string, error) {
	return completeID(ctx, c.Etcd, kind, valuePrefix+dir, ref)
}

func completeID(ctx context.Context, etcd *clientv3.Client, kind, dir, ref string) (string, error) {
	if !api.IsIDPrefix(ref) {
		return ref, nil
	}
	resp, err := get(ctx, etcd, dir+ref, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(api.MaxCandidates+1))
	if err != nil {
		return "", err
	}
	var ids []string
	for _, kv := range resp.Kvs {
		ids = append(ids, strings.TrimPrefix(string(kv.Key), dir))
	}
	switch len(ids) {
	case 0:
		return ref, nil
	case 1:
		return ids[0], nil
	}
	return "", api.Ambiguous(kind, ref, ids)
}
