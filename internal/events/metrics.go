package events

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

var (
	loggedMetric = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_events_total", Help: "Events that this host put in a log, by type.",
	}, []string{"type"})
	mutedMetric = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "cairn_events_muted_total", Help: "Events that this host left out, because a guest had caused too many that day.",
	})
	unrecordedMetric = prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "cairn_events_unrecorded_total", Help: "Deletions that this host made with no event, because etcd was full.",
	}, func() float64 { return float64(catalog.UnrecordedEvents.Load()) })
)

// Collectors returns this package's metrics.
func Collectors() []prometheus.Collector {
	return []prometheus.Collector{loggedMetric, mutedMetric, unrecordedMetric}
}
