package metrics

import "github.com/prometheus/client_golang/prometheus"

var (
	// Proposals counts those that this host's guests made.
	Proposals = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_proposals_total", Help: "Proposals that this host's guests made, by whether they were staged.",
	}, []string{"staged"})
	// Promotions counts those that this host ran.
	Promotions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cairn_promotions_total", Help: "Promotions that this host ran, by outcome: finished or stopped.",
	}, []string{"outcome"})
)
