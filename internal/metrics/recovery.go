package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	// RecoveryPoints counts the times that one was due.
	RecoveryPoints = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_recovery_points_total", Help: "Recovery points that were due on this host, by what came of it: taken, unchanged or failed.",
	}, []string{"result"})

	// Recoveries counts the sessions that have carried on here.
	Recoveries = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_recoveries_total", Help: "Sessions that an automatic recovery started on this host, by cause: host_lost, reboot or crash.",
	}, []string{"cause"})

	// RecoveriesWaiting is set by the runner of the job "recover".
	RecoveriesWaiting = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "cairn_recoveries_waiting", Help: "Automatic sessions that are left on hosts that are down, by the reason. Only the elected host has it.",
	}, []string{"reason"})

	// Fenced counts the sessions that wait for their host's lease.
	Fenced = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "cairn_fenced_sessions", Help: "Automatic sessions that this host has stopped, because it is not sure of its lease.",
	})
)

// RecoveryCollectors returns those above, and a gauge of what unprotected returns.
func RecoveryCollectors(unprotected func() time.Duration) []prometheus.Collector {
	return []prometheus.Collector{RecoveryPoints, Recoveries, RecoveriesWaiting, Fenced, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "cairn_unprotected_seconds", Help: "The age of the oldest work that no recovery point has, among this host's sessions with checkpoint_every.",
	}, func() float64 { return unprotected().Seconds() })}
}
