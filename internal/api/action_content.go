package api

// MaxRecordedRequestBytes bounds what the ledger keeps of a request.
const MaxRecordedRequestBytes = 64 << 10

// ActionContent is what an action asked, and what it was told. Each is absent if
// the ledger did not keep it.
type ActionContent struct {
	Request  *RecordedRequest `json:"request,omitempty"`
	Response *Response        `json:"response,omitempty"`
}

// RecordedRequest is the start of a write as the guest made it, less its
// credentials. Its method, origin and path are in the Action.
type RecordedRequest struct {
	Query  string              `json:"query,omitempty"`
	Header map[string][]string `json:"header,omitempty"`
	Body   []byte              `json:"body,omitempty"`
	// BodyBytes is the size of the whole body, as it was sent.
	BodyBytes int64 `json:"body_bytes"`
	// Partial is true if more than credentials was left out.
	Partial bool `json:"partial,omitempty"`
}
