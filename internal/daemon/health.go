package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// healthTimeout is well within a scrape's, so that a stalled store hides no other metric.
const healthTimeout = 3 * time.Second

var (
	hostUpMetric     = prometheus.NewDesc("cairn_host_up", "Whether a host is in touch with etcd.", []string{"host", "id", "state"}, nil)
	quarantineMetric = prometheus.NewDesc("cairn_ledger_quarantined", "Whether the ledger is in quarantine.", nil, nil)
	scrubMetric      = prometheus.NewDesc("cairn_scrub_timestamp_seconds", "When the latest complete scrub began, or 0.", nil, nil)
	collectionMetric = prometheus.NewDesc("cairn_collection_timestamp_seconds", "When the latest background collection began, or 0.", nil, nil)
	storeUpMetric    = prometheus.NewDesc("cairn_store_up", "Whether the store answered this host in time.", nil, nil)
	damagedMetric    = prometheus.NewDesc("cairn_store_damaged_packs", "Packs in which a scrub or a reader has found damage.", nil, nil)
	freeMetric       = prometheus.NewDesc("cairn_data_dir_free_bytes", "Free space on the data directory's file system.", nil, nil)
	sizeMetric       = prometheus.NewDesc("cairn_data_dir_size_bytes", "The size of the data directory's file system.", nil, nil)
)

// healthCollectors returns the metrics that an operator alerts on.
func (d *daemon) healthCollectors(config Config) []prometheus.Collector {
	return append(expiryGauges(config), metrics.JobFailures, health{d, config.DataDir})
}

// health reads a few keys and one listing at each scrape, however much the cluster holds.
type health struct {
	*daemon
	dataDir string
}

func (health) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{hostUpMetric, quarantineMetric, scrubMetric, collectionMetric, storeUpMetric, damagedMetric, freeMetric, sizeMetric} {
		out <- desc
	}
}

// Collect leaves out what it cannot read, since a zero would raise or silence an alert.
func (h health) Collect(out chan<- prometheus.Metric) {
	if err := errors.Join(h.collectDisk(out), h.collectCluster(out), h.collectStore(out)); err != nil {
		h.Log.Warn("some metrics could not be read", "error", err)
	}
}

func (h health) collectDisk(out chan<- prometheus.Metric) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(h.dataDir, &stat); err != nil {
		return err
	}
	out <- gauge(freeMetric, float64(stat.Bavail)*float64(stat.Bsize))
	out <- gauge(sizeMetric, float64(stat.Blocks)*float64(stat.Bsize))
	return nil
}

func (h health) collectCluster(out chan<- prometheus.Metric) error {
	ctx, cancel := context.WithTimeout(context.Background(), healthTimeout)
	defer cancel()
	hosts, hostsErr := h.Cluster.Hosts(ctx)
	for _, host := range hosts {
		out <- gauge(hostUpMetric, oneIf(host.Up), host.Name, host.ID, string(host.State))
	}
	quarantine, quarantineErr := h.Ledger.Quarantine(ctx)
	if quarantineErr == nil {
		out <- gauge(quarantineMetric, oneIf(quarantine.Active))
	}
	timestamp := func(desc *prometheus.Desc, read func(context.Context) (time.Time, error)) error {
		at, err := read(ctx)
		if err == nil {
			out <- gauge(desc, float64(max(0, at.Unix())))
		}
		return err
	}
	return errors.Join(hostsErr, quarantineErr,
		timestamp(scrubMetric, h.Sessions.Checkpoints.LastScrub), timestamp(collectionMetric, h.Collector.LastBegan))
}

func (h health) collectStore(out chan<- prometheus.Metric) error {
	ctx, cancel := context.WithTimeout(context.Background(), healthTimeout)
	defer cancel()
	damaged, err := h.Collector.Store.DamagedPacks(ctx)
	out <- gauge(storeUpMetric, oneIf(err == nil))
	if err == nil {
		out <- gauge(damagedMetric, float64(damaged))
	}
	return err
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// countFailures returns the jobs, each with a counter that starts at 0, so that its first failure is an increase.
func countFailures(all []jobs.Job) (counted []jobs.Job) {
	for _, job := range all {
		failures := metrics.JobFailures.WithLabelValues(job.Name)
		counted = append(counted, jobs.Job{Name: job.Name, Do: func(ctx context.Context) (time.Duration, error) {
			wait, err := job.Do(ctx)
			if err != nil && ctx.Err() == nil {
				failures.Inc()
			}
			return wait, err
		}})
	}
	return counted
}
