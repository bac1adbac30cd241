package reconcile

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/scrub"
)

// notCarried has the beginnings of the headers that describe a write's body, or
// would make a lookup partial, stale, conditional or some other request.
var notCarried = strings.Fields(`
	content- accept if- range prefer cache-control pragma
	x-http-method x-method-override x-original- x-rewrite- x-amz-
`)

// carried returns the headers of a write that its lookup has too. One such as Stripe-Account
// says whose object it is, and without it the service would truly find nothing.
// So it is carried even if the route ignores it.
func carried(write fingerprint.Request, rule *policy.Rule) http.Header {
	header, clean := http.Header{}, scrub.Header(write.Header)
	for _, name := range write.HeaderNames(rule.OwnHeaders()) {
		begins := func(prefix string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }
		if !slices.ContainsFunc(notCarried, begins) && !slices.Contains(clean[name], scrub.Removed) {
			header[name] = clean[name]
		}
	}
	// Some services take their version from it.
	if accept := write.Header.Get("Accept"); strings.Contains(accept, "json") {
		header.Set("Accept", accept)
	}
	return header
}

// hasOwnCredential reports whether a write has what looks like a credential, and c, which may be nil, does not replace it.
func hasOwnCredential(write fingerprint.Request, c *api.Credential) bool {
	rest := scrub.Header(write.Header)
	if c != nil {
		rest.Del(cmp.Or(c.Header, "Authorization"))
		rest.Del("Cookie") // beside a credential, it is a load balancer's
	}
	if c.Signs() {
		rest.Del("X-Amz-Security-Token")
	}
	for _, values := range rest {
		if slices.Contains(values, scrub.Removed) {
			return true
		}
	}
	// Beside the rule's credential, a secret in the body is the write's subject, such as a card.
	if c == nil {
		body, _ := write.Body.Readable()
		// One could be anywhere in a large body.
		if write.Body.Large() || !bytes.Equal(scrub.Body(write.Header.Get("Content-Type"), body), body) {
			return true
		}
	}
	return scrub.Query(write.URL.RawQuery) != write.URL.RawQuery
}
