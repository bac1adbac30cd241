package webhook

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapeTimeout = 10 * time.Second

var (
	deliveriesMetric = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_webhook_deliveries_total", Help: "This host's attempts to send an event, by result: delivered or failed.",
	}, []string{"result"})
	backlogMetric = prometheus.NewDesc("cairn_webhook_backlog", "Events that a webhook has yet to send or pass over.", []string{"project", "webhook"}, nil)
)

// Collectors returns this package's metrics.
func (o Objects) Collectors() []prometheus.Collector {
	return []prometheus.Collector{deliveriesMetric, backlogs{o}}
}

type backlogs struct{ Objects }

func (backlogs) Describe(out chan<- *prometheus.Desc) { out <- backlogMetric }

// Collect leaves out what it cannot read, since a zero would silence an alert.
func (b backlogs) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	for w, err := range b.Catalog.Webhooks.Readable(ctx, "", func(string, error) {}) {
		if err != nil || b.AddBacklogs(ctx, w) != nil {
			return
		}
		out <- prometheus.MustNewConstMetric(backlogMetric, prometheus.GaugeValue, float64(w.Backlog), w.Project, w.Name)
	}
}
