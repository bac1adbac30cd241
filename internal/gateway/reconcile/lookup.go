package reconcile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const maxValueBytes = 1024

// lookup is what is stored with an action. It has none of a guest's credentials but those that its path names.
type lookup struct {
	// PolicyID is for when the session is gone.
	PolicyID string    `json:"policy_id"`
	Route    routeName `json:"route"`
	Account  string    `json:"account"`
	// Target is the path and the query, filled in and escaped.
	Target string      `json:"target"`
	Header http.Header `json:"header,omitempty"`

	// NamesObject is true if Target is the address of what the write made, so that a 404 is about that.
	NamesObject bool `json:"names_object,omitempty"`
	// GuestsCredential is true if the write had one that the lookup lacks, so the service may hide what it made.
	GuestsCredential bool `json:"guests_credential,omitempty"`
	// Enveloped is true if the guest expects its answer in a protocol's own form, which a value that is found lacks.
	Enveloped bool `json:"enveloped,omitempty"`
}

// routeName finds a route again in a later policy. One whose lookup has been changed no longer vouches for the old.
type routeName struct {
	Pattern   string `json:"pattern"`
	Operation string `json:"operation,omitempty"`
	Template  string `json:"template"`
}

func nameOf(route *api.Route) routeName {
	return routeName{Pattern: route.Pattern(), Operation: route.Operation, Template: route.Reconcile.Path}
}

// accountOf sums up whom a rule reaches, and as whom. A rotation leaves it the same.
func accountOf(g *gate.Grant, rule *policy.Rule) string {
	var c api.Credential
	if rule.Credential != nil {
		c = *rule.Credential
		c.SecretID, c.AccessKeyID, c.Env, c.AllowPlaintext = g.SecretName(c.SecretID), "", "", false
	}
	encoded, _ := json.Marshal([]any{rule.ConnectTo, c}) // it is all text
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// Prepare returns the ledger's Lookup for a write. It returns nil under a drill, if the route has no
// reconciler, or if the write's fields cannot fill in its path. operation is the action's, if it has one.
func Prepare(g *gate.Grant, rule *policy.Rule, t policy.Treatment, write fingerprint.Request, operation string) []byte {
	if t.Route == nil || t.Route.Reconcile == nil || g.StandIn != nil {
		return nil
	}
	// An update or a deletion would find the object that was there before it.
	if t.Route.Method == "" && write.Method != http.MethodPost {
		return nil
	}
	l := lookup{
		PolicyID: g.Permit.PolicyID, Route: nameOf(t.Route), Account: accountOf(g, rule), Header: carried(write, rule),
		GuestsCredential: hasOwnCredential(write, rule.Credential), Enveloped: operation != "",
	}
	l.Target, l.NamesObject = fill(*t.Route.Reconcile, write.Text)
	encoded, _ := json.Marshal(l) // it is all text
	if l.Target == "" || len(encoded) > ledger.MaxLookupBytes {
		return nil
	}
	return encoded
}

// fill returns no target if a field has no value, or one that cannot stay text in its place.
func fill(r api.Reconcile, valueOf func(api.Selector) string) (target string, namesObject bool) {
	texts, fields, _ := r.Template() // the rule has been validated
	target = texts[0]
	for i, s := range fields {
		value := valueOf(s)
		if value == "" || len(value) > maxValueBytes {
			return "", false
		}
		namesObject = !strings.Contains(target, "?")
		target += strings.ReplaceAll(url.QueryEscape(value), "+", "%20") + texts[i+1]
	}
	escaped, _, _ := strings.Cut(target, "?")
	path, _ := url.PathUnescape(escaped) // each part is well escaped
	// Servers resolve these even when they are escaped.
	if policy.HasDotSegment(path) {
		return "", false
	}
	after, _, _ := strings.Cut(texts[len(fields)], "?")
	inLastSegment := !strings.Contains(strings.TrimSuffix(after, "/"), "/")
	// Some servers answer 404 to any path with an escaped slash.
	escapesSlash := strings.Count(path, "/") > strings.Count(escaped, "/")
	return target, namesObject && inLastSegment && !escapesSlash
}

// howIn returns what a rule says today of the lookup, or nil.
func (l *lookup) howIn(rule *policy.Rule) *api.Reconcile {
	i := slices.IndexFunc(rule.Routes, func(route api.Route) bool { return route.Reconcile != nil && nameOf(&route) == l.Route })
	if i < 0 {
		return nil
	}
	return rule.Routes[i].Reconcile
}
