package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	storageUsedMetric  = prometheus.NewDesc("cairn_project_storage_bytes", "What a project with a storage quota stored at this host's last count.", []string{"project"}, nil)
	storageQuotaMetric = prometheus.NewDesc("cairn_project_storage_quota_bytes", "A project's storage quota.", []string{"project"}, nil)
)

// projectStorage reports the last counts, so that a scrape never waits for the store.
type projectStorage struct{ *server }

func (projectStorage) Describe(out chan<- *prometheus.Desc) {
	out <- storageUsedMetric
	out <- storageQuotaMetric
}

func (p projectStorage) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	quotas, err := p.Catalog.StorageQuotas(ctx)
	if err != nil {
		p.Log.Warn("storage quotas could not be read", "error", err)
		return
	}
	for project, quota := range quotas {
		out <- prometheus.MustNewConstMetric(storageQuotaMetric, prometheus.GaugeValue, float64(quota), project)
		if used, ok := p.Catalog.CountedStorage(project); ok {
			out <- prometheus.MustNewConstMetric(storageUsedMetric, prometheus.GaugeValue, float64(used), project)
		}
	}
}
