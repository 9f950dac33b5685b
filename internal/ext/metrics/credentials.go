package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shardkv/internal/security/reload"
)

// ShowCredentials adds the expiry of certificates to the metrics, and their
// warnings to /healthz. Call it before Routes.
func (m *Member) ShowCredentials(credentials reload.Credentials) {
	m.credentials = credentials
	m.registry.MustRegister(expiryCollector(credentials))
}

// ShowCredentials adds the expiry of certificates to the metrics.
func (r *Router) ShowCredentials(credentials reload.Credentials) {
	r.registry.MustRegister(expiryCollector(credentials))
}

type expiryCollector reload.Credentials

// Describe promises nothing, since a program may have no certificate.
func (expiryCollector) Describe(chan<- *prometheus.Desc) {}

func (credentials expiryCollector) Collect(metrics chan<- prometheus.Metric) {
	// Two flags may name one file, and a repeated label would fail the whole scrape.
	expiries := map[string]time.Time{}
	for _, credential := range credentials {
		if report := credential.Report(); !report.Expires.IsZero() {
			expiries[report.Path] = report.Expires
		}
	}
	desc := prometheus.NewDesc("shardkv_certificate_expiry_timestamp_seconds", "When the certificate in use expires, in seconds since 1970.", []string{"file"}, nil)
	for path, expires := range expiries {
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(expires.Unix()), path); err == nil {
			metrics <- metric // A path that is not UTF-8 cannot be a label.
		}
	}
}
