package api

import "strings"

const (
	// MaxReasonBytes bounds the reason given for a resolution or a waiver.
	MaxReasonBytes = 1024
	// MaxResponseBytes bounds the body of a response that a person supplies.
	MaxResponseBytes = 512 << 10

	maxResponseHeaderBytes = 32 << 10
)

// Validate checks the request.
func (r ActionResolve) Validate() error {
	var v Validator
	v.actionReason(r.Reason)
	if r.Response != nil {
		if !r.Happened {
			v.Addf("response", "an action that did not happen has no response")
		}
		v.actionResponse(*r.Response)
	}
	return v.Err()
}

func (v *Validator) actionResponse(r Response) {
	if r.Status < 200 || r.Status > 499 {
		v.Addf("response.status", "%d is not a status from 200 to 499", r.Status)
	}
	if len(r.Body) > MaxResponseBytes {
		v.Addf("response.body", "is longer than %d bytes", MaxResponseBytes)
	}
	size := 0
	for name, values := range Sorted(r.Header) {
		joined := strings.Join(values, ",")
		size += len(name) + len(joined)
		if !httpTokenPattern.MatchString(name) || strings.ContainsAny(joined, "\r\n\x00") {
			v.Addf(Key("response.header", name), "is not a valid HTTP header")
		}
	}
	if size > maxResponseHeaderBytes {
		v.Addf("response.header", "is longer than %d bytes", maxResponseHeaderBytes)
	}
}

// Validate checks the request.
func (c WaiverCreate) Validate() error {
	var v Validator
	v.actionReason(c.Reason)
	switch {
	case c.All == (c.ActionID != ""):
		v.Addf("action_id", "give action_id or all, and not both")
	case !c.All && !IsID(c.ActionID) && !IsIDPrefix(c.ActionID):
		v.Addf("action_id", "%q is not the ID of an action: `cairn ledger list` shows them", c.ActionID)
	}
	return v.Err()
}

func (v *Validator) actionReason(reason string) {
	if len(reason) > MaxReasonBytes {
		v.Addf("reason", "is longer than %d bytes", MaxReasonBytes)
	}
}
