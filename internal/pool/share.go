package pool

import (
	"bytes"
	"crypto/sha256"
	"maps"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// share returns one host's part of a pool. The VMs are dealt one at a time to the hosts
// that have room, in an order that differs for each pool, so that small ones spread out.
func share(hostID, poolID string, size int, room map[string]catalog.Counts) (own int) {
	rank := func(host string) []byte {
		sum := sha256.Sum256([]byte(poolID + host))
		return sum[:]
	}
	hosts := slices.SortedFunc(maps.Keys(room), func(a, b string) int { return bytes.Compare(rank(a), rank(b)) })
	for round := 0; size > 0 && len(hosts) > 0; round++ {
		hosts = slices.DeleteFunc(hosts, func(host string) bool { return room[host][poolID] <= round })
		dealt := hosts[:min(size, len(hosts))]
		if slices.Contains(dealt, hostID) {
			own++
		}
		size -= len(dealt)
	}
	return own
}

// fitQuota cuts a pool down to what is unused of its project's quota, and takes that much from it.
func fitQuota(p *catalog.Pool, unused *api.Resources) {
	each := max(1, p.Snapshot.MemoryMiB())
	p.Size = int(min(int64(min(p.Size, unused.Sessions)), unused.MemoryMiB/each))
	unused.Sessions -= p.Size
	unused.MemoryMiB -= int64(p.Size) * each
}
