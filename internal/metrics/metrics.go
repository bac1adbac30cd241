// Package metrics holds what hostd counts as it works, for Prometheus.
package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var (
	stageSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "cairn_stage_seconds", Help: "Time in each stage of a restore, a boot or a capture that got past it.",
		Buckets: prometheus.ExponentialBuckets(0.001, 2, 18),
	}, []string{"operation", "stage"})

	// Requests counts the gateway's verdicts.
	Requests = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_gateway_requests_total", Help: "Guests' outside requests, by the verdict in the egress log.",
	}, []string{"verdict"})

	// Actions counts the writes that this host sent.
	Actions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_actions_total", Help: "Actions that this host sent, by what came of sending: done, void or in_doubt.",
	}, []string{"outcome"})

	// Spares counts the VMs that wait for a guest.
	Spares = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "cairn_spare_vms", Help: "VMs that are prepared ahead, and that the next restores will take.",
	})

	// Warm counts the VMs that wait in pools.
	Warm = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "cairn_warm_vms", Help: "VMs that wait in this host's pools, restored and frozen.",
	})

	// WarmStarts counts the starts from snapshots that have pools.
	WarmStarts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_warm_starts_total", Help: "Starts from a template or a checkpoint that has a pool, by whether a VM was waiting: hit or miss.",
	}, []string{"result"})
)

// Collectors returns everything in this package.
func Collectors() []prometheus.Collector {
	return []prometheus.Collector{stageSeconds, Requests, Actions, Spares, Warm, WarmStarts}
}

// Stages times the consecutive stages of one operation.
type Stages struct {
	operation   string
	began, last time.Time
	done        []api.Stage
}

// Begin starts the first stage.
func Begin(operation string) *Stages {
	now := time.Now()
	return &Stages{operation: operation, began: now, last: now}
}

// Done ends a stage, and starts the next. It does nothing on a nil Stages.
func (s *Stages) Done(stage string) {
	if s == nil {
		return
	}
	now := time.Now()
	stageSeconds.WithLabelValues(s.operation, stage).Observe(now.Sub(s.last).Seconds())
	s.done = append(s.done, api.Stage{Name: stage, Micros: now.Sub(s.last).Microseconds()})
	s.last = now
}

// List returns the stages that have ended, in order.
func (s *Stages) List() []api.Stage {
	if s == nil {
		return nil
	}
	return slices.Clone(s.done)
}
