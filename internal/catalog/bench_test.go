package catalog_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// addCheckpoints returns their IDs, oldest first.
func addCheckpoints(t testing.TB, c *catalog.Catalog, from, to int) (ids []string) {
	var writers errgroup.Group
	writers.SetLimit(200)
	for i := from; i < to; i++ {
		record := new(catalog.Checkpoint)
		record.Meta = c.Checkpoints.NewMeta("p", api.Naming{Name: fmt.Sprint("c", i), Labels: map[string]string{"half": fmt.Sprint(i % 2)}})
		record.CreatedAt, record.CapturedFrom, record.TemplateID, record.FamilyID = time.Unix(1e9+int64(i), 0), fmt.Sprint("s", i/10), "t", "f"
		ids = append(ids, record.ID)
		writers.Go(func() error {
			_, err := c.Checkpoints.Create(t.Context(), record, catalog.Request{})
			return err
		})
	}
	succeed(t, writers.Wait())
	return ids
}

// BenchmarkPageAtTenTimesTheSize reports the cost of a page of 100,000 checkpoints,
// over that of 10,000. It takes turns, and the lower quartile, to see past a busy machine.
// "cold" is a host's first page of a list, "first" the same again, and "next" each one after.
func BenchmarkPageAtTenTimesTheSize(b *testing.B) {
	sizes := [2]*catalog.Catalog{indexedCatalog(b), indexedCatalog(b)}
	addCheckpoints(b, sizes[0], 0, 10_000)
	addCheckpoints(b, sizes[1], 0, 100_000)
	// The first read of each page of etcd's file is a page fault, which a short run of the larger would never get past.
	for _, c := range sizes {
		for _, err := range catalog.New(c.Etcd).Checkpoints.All(b.Context(), "p") {
			succeed(b, err)
		}
	}
	for name, q := range map[string]catalog.Query{
		"by-id":   {Project: "p", Trash: catalog.NoTrash},
		"newest":  {Project: "p", NewestFirst: true},
		"label":   {Project: "p", Labels: map[string]string{"half": "1"}},
		"session": {Project: "p", SessionID: "s7", NewestFirst: true},
	} {
		for _, which := range []string{"cold", "first", "next"} {
			b.Run(name+"/"+which, func(b *testing.B) {
				var times [2][]time.Duration
				var cursors [2]string
				for b.Loop() {
					for i, c := range sizes {
						if which == "cold" {
							c = catalog.New(c.Etcd)
						}
						began := time.Now()
						page := testhost.Must(c.Checkpoints.Page(b.Context(), q, cursors[i], catalog.PageSize))(b)
						times[i] = append(times[i], time.Since(began))
						if which == "next" {
							cursors[i] = page.NextCursor
						}
					}
				}
				quartile := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/4].Seconds() }
				b.ReportMetric(1000*quartile(times[1]), "ms/page")
				b.ReportMetric(quartile(times[1])/quartile(times[0]), "ratio")
			})
		}
	}
}
