package catalog

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Webhook is the record of a webhook.
type Webhook struct {
	Meta
	Stored
	URL      string   `json:"url"`
	Events   []string `json:"events,omitempty"`
	SecretID string   `json:"secret_id"`
	Cluster  bool     `json:"cluster,omitempty"`
	// ByAdmin is true if an admin chose the URL, which may then hear of tokens.
	ByAdmin bool `json:"by_admin,omitempty"`

	// Passed is the number of the last event in its log that it is done with.
	Passed       int64     `json:"passed"`
	Missed       int64     `json:"missed,omitempty"`
	DeliveredAt  time.Time `json:"delivered_at,omitzero"`
	LastError    string    `json:"last_error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`

	// Backlog is never stored. It is worked out for a get or a list.
	Backlog int64 `json:"-"`
}

func (w *Webhook) uses() []use { return []use{{kindSecret, w.SecretID}} }

// Source is the project whose events it sends, or empty for the cluster's.
func (w *Webhook) Source() string {
	if w.Cluster {
		return ""
	}
	return w.Project
}

// View returns what the API shows of the webhook.
func (w *Webhook) View() api.Webhook {
	return api.Webhook{
		Meta: w.view(), URL: w.URL, Events: w.Events, SecretID: w.SecretID, Cluster: w.Cluster,
		Backlog: w.Backlog, Missed: w.Missed, DeliveredAt: w.DeliveredAt, LastError: w.LastError, FailingSince: w.FailingSince,
	}
}
