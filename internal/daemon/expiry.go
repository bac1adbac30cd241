package daemon

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pemfile"
)

// expiryGauges has one for each certificate that the flags name. Only that for etcd is read
// again while hostd runs, so renewing another's file does not end an alert before a restart.
func expiryGauges(config Config) (gauges []prometheus.Collector) {
	add := func(use string, read func() float64) {
		gauges = append(gauges, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "cairn_certificate_expiry_timestamp_seconds", Help: "When a certificate that this host uses expires, or 0 if it cannot be read.",
			ConstLabels: prometheus.Labels{"use": use},
		}, read))
	}
	loaded := map[string]string{"e2b": config.E2B.TLSCert}
	if config.Listen != "" {
		loaded["api"] = cmp.Or(config.TLSCert, config.path("tls.crt"))
	}
	for use, path := range loaded {
		if path != "" {
			at := expiry(path)
			add(use, func() float64 { return at })
		}
	}
	if config.Etcd.Cert != "" {
		add("etcd-client", func() float64 { return expiry(config.Etcd.Cert) })
	}
	return gauges
}

// expiry returns when the first of a chain's certificates to expire does so, or 0.
func expiry(path string) float64 {
	text, _ := pemfile.Read(path) // a file that cannot be read has no certificate
	first := math.Inf(1)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			first = min(first, float64(cert.NotAfter.Unix()))
		}
	}
	if math.IsInf(first, 1) {
		return 0
	}
	return first
}
