package catalog

import "time"

// Trace lets one trace pass between hosts and outlast a hostd. Its spans are W3C traceparents.
type Trace struct {
	// Asker is the span that asked for the next start, until an execution begins.
	Asker string `json:"asker,omitempty"`
	// Start is the span of the start that began the execution, and Began is when.
	Start string    `json:"start,omitempty"`
	Began time.Time `json:"began,omitzero"`
}
