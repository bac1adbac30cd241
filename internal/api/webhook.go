package api

import (
	"net/url"
	"strconv"
	"time"
)

const (
	// MaxWebhooks bounds a project's webhooks.
	MaxWebhooks = 32
	maxURLBytes = 2048
)

// Webhook sends events to a URL, signed as Standard Webhooks says.
type Webhook struct {
	Meta
	URL      string   `json:"url"`
	Events   []string `json:"events,omitempty"`
	SecretID string   `json:"secret_id"`
	Cluster  bool     `json:"cluster"`

	// Backlog counts the events that it has yet to send, or to pass over as not among Events.
	Backlog int64 `json:"backlog"`
	// Missed counts those that were trimmed from the log before it came to them.
	Missed      int64     `json:"missed,omitempty"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
	// LastError and FailingSince are set until a delivery succeeds.
	LastError    string    `json:"last_error,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
}

// WebhookCreate makes a webhook, which gets the events from then on.
type WebhookCreate struct {
	Naming
	URL      string   `json:"url"`
	Events   []string `json:"events,omitempty" doc:"Types such as action.in_doubt or session.*. By default, all"`
	SecretID string   `json:"secret_id" doc:"The ID or name of the secret to sign with"`
	Cluster  bool     `json:"cluster,omitempty" doc:"Send the cluster's events instead of the project's"`
}

// WebhookUpdate changes a webhook. It keeps its place in the log.
type WebhookUpdate struct {
	MetaUpdate
	URL      *string   `json:"url,omitempty"`
	Events   *[]string `json:"events,omitempty"`
	SecretID *string   `json:"secret_id,omitempty"`
}

// Validate checks the request. Its errors never quote the URL, which may hold a key.
func (c WebhookCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	v.webhookURL(c.URL)
	v.eventTypes("events", c.Events, c.Cluster)
	if c.SecretID == "" {
		v.Addf("secret_id", "is required")
	}
	return v.Err()
}

// Validate checks the name and the labels. The rest is checked with the webhook that it changes.
func (u WebhookUpdate) Validate() error { return u.MetaUpdate.Validate() }

func (v *Validator) webhookURL(text string) {
	u, err := url.Parse(text)
	switch {
	case len(text) > maxURLBytes:
		v.Addf("url", "is longer than %d bytes", maxURLBytes)
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		v.Addf("url", `is not a URL such as "https://example.com/hooks/cairn"`)
	case u.User != nil:
		v.Addf("url", "has a user or a password, which the project's readers would see: have the receiver check the signature instead")
	case u.Port() != "":
		if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			v.Addf("url", "has a port that is not from 1 to 65535")
		}
	}
}
