package metrics

import "github.com/prometheus/client_golang/prometheus"

// JobFailures has the label "name", since Prometheus gives every series a "job" of its own.
var JobFailures = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "cairn_job_failures_total", Help: "Times that a background job failed on this host.",
}, []string{"name"})
