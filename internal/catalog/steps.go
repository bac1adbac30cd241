package catalog

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// stepsAt is where the results of a build's step are, each under its digest. Two
// builds may get different results for one key, and neither may take away the
// record that keeps the other's disk in the store.
//
// They are among the uploads, so that a collector of any release keeps and expires
// them. One that passed them over would delete a disk from under a running build.
func stepsAt(project, key string) string { return uploadPrefix + project + "/steps/" + key + "/" }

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
