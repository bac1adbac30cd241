package catalog

import (
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// The result of a build's step is kept as an upload is, at
// /cairn/values/steps/PROJECT/KEY/DIGEST. Two builds may get different results
// for one key. With the digest in the name, neither takes away the record that
// keeps the other's disk in the store.
const stepPrefix = valuePrefix + "steps/"

func stepsAt(project, key string) string { return stepPrefix + project + "/" + key + "/" }

// SaveStep records a step's result. The caller has been Pinned since before it stored it.
func (c *Catalog) SaveStep(ctx context.Context, project, key string, result store.Image) error {
	return c.keep(ctx, stepsAt(project, key)+result.Digest(), result)
}

// UseSteps returns the results that a key has, and puts off their expiry. They may be damaged.
func (c *Catalog) UseSteps(ctx context.Context, project, key string) (results []store.Image, _ error) {
	for kv, err := range scan(ctx, c.Etcd, stepsAt(project, key), 0) {
		if err != nil {
			return nil, err
		}
		result, found, err := c.renew(ctx, string(kv.Key))
		if err != nil {
			return nil, err
		}
		if found {
			results = append(results, result)
		}
	}
	return results, nil
}

// ForgetStep removes one of a key's results.
func (c *Catalog) ForgetStep(ctx context.Context, project, key string, result store.Image) error {
	var t txn
	t.delete(stepsAt(project, key) + result.Digest())
	return t.commit(ctx, c.Etcd)
}

// ExpireSteps forgets the results that had gone unused for UploadRetention at now.
func (c *Catalog) ExpireSteps(ctx context.Context, now time.Time) error {
	return c.expireKept(ctx, stepPrefix, now)
}

// stepRoots calls a result optional, since a build runs the step again.
func stepRoots(kv *mvccpb.KeyValue) ([]Root, error) {
	var record upload
	err := Decode(kv.Key, kv.Value, &record)
	return []Root{{"build step " + strings.TrimPrefix(string(kv.Key), stepPrefix), record.Image, true}}, err
}
