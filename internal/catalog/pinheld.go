package catalog

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// PinHeld returns comparisons that hold until the pin that ctx has from Pinned is
// released or dropped, for a transaction that is made outside this package.
func PinHeld(ctx context.Context) []clientv3.Cmp {
	key, _ := ctx.Value(heldPin{}).(string)
	if key == "" {
		return nil
	}
	return []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(key), ">", 0)}
}
