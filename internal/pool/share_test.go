package pool

import (
	"fmt"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestSharesAreEvenWithinEachHostsRoom(t *testing.T) {
	for _, c := range []struct {
		size       int
		room, want []int
	}{
		{4, []int{4}, []int{4}},
		{1, []int{1, 1, 1}, []int{0, 0, 1}},
		{5, []int{5, 5}, []int{2, 3}},
		{6, []int{0, 1, 6}, []int{0, 1, 5}},
		{9, []int{2, 3}, []int{2, 3}},
	} {
		room, got := map[string]catalog.Counts{}, []int{}
		for i, most := range c.room {
			room[fmt.Sprint(i)] = catalog.Counts{"pool": most}
		}
		for host := range room {
			got = append(got, share(host, "pool", c.size, room))
		}
		slices.Sort(got)
		if !slices.Equal(got, c.want) {
			t.Errorf("%d VMs with room for %v: got %v, want %v", c.size, c.room, got, c.want)
		}
	}
}

func TestAProjectsPoolsTogetherFitWhatIsLeftOfItsQuota(t *testing.T) {
	for unused, want := range map[api.Resources][2]int{
		{Sessions: 9, MemoryMiB: 9000}: {3, 3},
		{Sessions: 4, MemoryMiB: 9000}: {3, 1},
		{Sessions: 9, MemoryMiB: 300}:  {2, 0},
	} {
		var got [2]int
		for i := range got {
			p := catalog.Pool{Size: 3}
			p.Snapshot.Memory = store.Zero(128 << 20)
			fitQuota(&p, &unused)
			got[i] = p.Size
		}
		if got != want {
			t.Errorf("got pools of %v, want %v", got, want)
		}
	}
}
