package server

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	model "github.com/prometheus/client_model/go"
)

// etcdWork is the metrics of an embedded etcd that count what hostd asks of it.
var etcdWork = []string{"etcd_server_proposals_committed_total", "etcd_mvcc_range_total"}

// embeddedEtcd gathers etcdWork, which stays at 0 with an external etcd.
var embeddedEtcd = prometheus.GathererFunc(func() ([]*model.MetricFamily, error) {
	all, err := prometheus.DefaultGatherer.Gather()
	return slices.DeleteFunc(all, func(f *model.MetricFamily) bool { return !slices.Contains(etcdWork, f.GetName()) }), err
})
