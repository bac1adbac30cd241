package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

const probeTimeout = 10 * time.Second

func (s *server) operationRoutes() {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collectors()...)
	registry.MustRegister(s.Metrics...)
	registry.MustRegister(metrics.RecoveryCollectors(s.Sessions.Unprotected)...)
	registry.MustRegister(metrics.Proposals, metrics.Promotions, pendingProposals{s}, projectStorage{s})
	registry.MustRegister(append(events.Collectors(), s.webhooks().Collectors()...)...)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), present{s})
	exposition := promhttp.HandlerFor(prometheus.Gatherers{registry, embeddedEtcd}, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	huma.Register(s.huma, s.operation("GET /v1/metrics", access.ReadCluster, "get-prometheus-metrics", "Get Prometheus metrics", http.StatusOK),
		func(context.Context, *struct{}) (*huma.StreamResponse, error) {
			return &huma.StreamResponse{Body: func(ctx huma.Context) {
				r, w := humago.Unwrap(ctx)
				exposition.ServeHTTP(w, r)
			}}, nil
		})
}

// withHealth answers the two probes, which need no token, and so say nothing
// but whether all is well. The cause of a failure is logged.
func (s *server) withHealth(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
			next.ServeHTTP(w, r)
			return
		}
		status := http.StatusOK
		if r.URL.Path == "/readyz" {
			if err := s.ready(r.Context()); err != nil {
				s.Log.Warn("not ready", "cause", err)
				status = http.StatusServiceUnavailable
			}
		}
		http.Error(w, http.StatusText(status), status)
	})
}

func (s *server) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	machines := s.Executions.Machines
	return errors.Join(s.Catalog.Ping(ctx), machines.Pager.Ping(ctx), machines.Store.Ping(ctx))
}

var (
	sessionsMetric = prometheus.NewDesc("cairn_sessions", "Sessions, by state.", []string{"state"}, nil)
	cacheMetric    = prometheus.NewDesc("cairn_chunk_reads_total", "Chunks that the pager was asked for, by whether its cache had them.", []string{"result"}, nil)
	doubtsMetric   = prometheus.NewDesc("cairn_doubts_open", "Actions in doubt.", nil, nil)
	doubtAgeMetric = prometheus.NewDesc("cairn_doubt_oldest_age_seconds", "Age of the oldest action in doubt, or 0.", nil, nil)
	holdsMetric    = prometheus.NewDesc("cairn_holds_open", "Lanes on which a running session was refused a write, and would be again.", nil, nil)
	holdAgeMetric  = prometheus.NewDesc("cairn_hold_oldest_age_seconds", "Age of the oldest open hold, or 0.", nil, nil)
)

// present reads, at each scrape, the figures that describe a state and not an event.
type present struct{ *server }

func (present) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{sessionsMetric, cacheMetric, doubtsMetric, doubtAgeMetric, holdsMetric, holdAgeMetric} {
		out <- desc
	}
}

// Collect leaves out what it cannot read, since a zero would silence an alert.
func (p present) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	open := func(count, age *prometheus.Desc, find func(context.Context) ([]time.Time, error)) error {
		since, err := find(ctx)
		if err != nil {
			return err
		}
		var oldest time.Duration
		for _, at := range since {
			oldest = max(oldest, time.Since(at))
		}
		out <- prometheus.MustNewConstMetric(count, prometheus.GaugeValue, float64(len(since)))
		out <- prometheus.MustNewConstMetric(age, prometheus.GaugeValue, oldest.Seconds())
		return nil
	}
	if err := errors.Join(
		open(doubtsMetric, doubtAgeMetric, p.Ledger.Doubts),
		open(holdsMetric, holdAgeMetric, p.Gateway.Holds),
		p.collectSessions(ctx, out),
		p.collectCache(ctx, out),
	); err != nil {
		p.Log.Warn("some metrics could not be read", "error", err)
	}
}

func (p present) collectSessions(ctx context.Context, out chan<- prometheus.Metric) error {
	always := []api.SessionState{api.SessionRunning, api.SessionIdle, api.SessionSuspended, api.SessionCrashed}
	states := append([]api.SessionState{api.SessionStarting, api.SessionSuspending, api.SessionFailed, api.SessionExpired}, always...)
	counts, err := p.Catalog.CountSessions(ctx, states...)
	if err != nil {
		return err
	}
	for _, state := range states {
		if counts[state] > 0 || slices.Contains(always, state) {
			out <- prometheus.MustNewConstMetric(sessionsMetric, prometheus.GaugeValue, float64(counts[state]), string(state))
		}
	}
	return nil
}

func (p present) collectCache(ctx context.Context, out chan<- prometheus.Metric) error {
	counts, err := p.Executions.Machines.Pager.Cache(ctx)
	if err == nil {
		out <- prometheus.MustNewConstMetric(cacheMetric, prometheus.CounterValue, float64(counts.Hits), "hit")
		out <- prometheus.MustNewConstMetric(cacheMetric, prometheus.CounterValue, float64(counts.Misses), "miss")
	}
	return err
}
