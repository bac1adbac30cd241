package client

import (
	"net/http"
	"os"
	"regexp"
	"strings"
)

var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// inCallersTrace passes on TRACEPARENT, by which a CI job or a script names its own span.
// One that is malformed is ignored, as the W3C's standard asks.
func inCallersTrace(transport *http.Transport) http.RoundTripper {
	if parent := strings.TrimSpace(os.Getenv("TRACEPARENT")); traceparent.MatchString(parent) {
		return tracedTransport{transport, parent}
	}
	return transport
}

type tracedTransport struct {
	*http.Transport
	parent string
}

func (t tracedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Traceparent", t.parent)
	return t.Transport.RoundTrip(req)
}
