package fingerprint

import (
	"slices"
	"strings"
)

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

// volatileHeaders change between attempts at one request. Line by line: framing
// (the body accounts for its own type and encoding), digests of the bytes,
// idempotency keys, proofs of identity, signatures and their dates, tracing,
// telemetry, and MCP's transport.
var volatileHeaders = set(`
	host connection keep-alive proxy-connection te trailer transfer-encoding expect upgrade http2-settings
	content-length content-type content-encoding accept-encoding
	content-md5 digest content-digest repr-digest x-amz-content-sha256
	idempotency-key x-idempotency-key
	authorization proxy-authorization cookie dpop x-csrf-token x-xsrf-token x-amz-security-token
	signature signature-input x-signature x-hub-signature x-hub-signature-256 date x-amz-date x-ms-date x-goog-date
	traceparent tracestate baggage b3 sentry-trace newrelic uber-trace-id x-amzn-trace-id x-cloud-trace-context
	x-request-id x-correlation-id x-ms-client-request-id
	user-agent x-amz-user-agent amz-sdk-invocation-id amz-sdk-request x-goog-api-client
	x-stripe-client-telemetry x-stripe-client-user-agent
	mcp-session-id
`)

var volatileHeaderPrefixes = []string{"x-b3-", "x-datadog-", "x-stainless-", "x-amz-checksum-"}

// volatileParameters make up a signed URL.
var volatileParameters = set(`
	x-amz-signature x-amz-date x-amz-credential x-amz-expires x-amz-security-token
	x-goog-signature x-goog-date x-goog-credential x-goog-expires
	oauth_signature oauth_nonce oauth_timestamp
`)

func volatileHeader(name string) bool {
	name = strings.ToLower(name)
	return volatileHeaders[name] ||
		slices.ContainsFunc(volatileHeaderPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func volatileQuery(name string) bool { return volatileParameters[strings.ToLower(name)] }
