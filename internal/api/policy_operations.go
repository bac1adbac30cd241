package api

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// operationPresets are those that can say which operations a request asks for.
var operationPresets = []string{"aws", "github", "graphql", "mcp"}

var (
	awsOperationPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,127}$`)
	graphQLFieldPattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	mcpMethodPattern    = regexp.MustCompile(`^(tools|resources|prompts)/(call|list|read|get)$`)

	// These are the likeliest of the many signs of one of AWS's REST services.
	awsRESTHostPattern      = regexp.MustCompile(`(^|\.)(s3|lambda)[.-](.*\.)?amazonaws\.com(\.cn)?$`)
	awsRESTOperationPattern = regexp.MustCompile(`^(Get|Head|Put|Copy|Delete)Objects?$`)
)

// IsAWSOperation reports whether a name is spelt as AWS spells its operations.
func IsAWSOperation(name string) bool { return awsOperationPattern.MatchString(name) }

// routeOperation refuses an operation that would match nothing, and so deny nothing.
func (v *Validator) routeOperation(path string, route Route, r EgressRule) {
	name := route.Operation
	used := slices.DeleteFunc(slices.Clone(operationPresets), func(preset string) bool { return !slices.Contains(r.Presets, preset) })
	switch {
	case name == "":
	case len(name) > 128 || strings.ContainsAny(name, "* ") || strings.ContainsFunc(name, unicode.IsControl):
		v.Addf(path, `%q is not an operation: write its name alone, such as "SendMessage", in at most 128 bytes and with no wildcard`, name)
	case len(used) != 1:
		v.Addf(path, "needs the rule to have exactly one of the presets %q, which says how a request names its operation", operationPresets)
	case used[0] == "aws":
		if !IsAWSOperation(name) {
			v.Addf(path, `%q is not an AWS operation: write one such as "SendMessage", with no service in front`, name)
		} else if awsRESTOperationPattern.MatchString(name) || awsRESTHostPattern.MatchString(CanonicalHost(r.Host)) {
			v.Addf(path, "%q would match nothing, since requests to S3 and Lambda name no operation: use method and path", name)
		}
	case used[0] == "mcp":
		if mcpMethodPattern.MatchString(name) {
			v.Addf(path, "%q is one of MCP's methods: write the name of a tool", name)
		}
	case !graphQLFieldPattern.MatchString(name) || name == "__typename":
		v.Addf(path, `%q is not a GraphQL field: write one such as "createIssue", with no type in front`, name)
	case used[0] == "github" && !route.covers("/graphql") && !route.covers("/api/graphql"):
		v.Addf(path, `%q would match nothing, since only GitHub's GraphQL names operations: remove it, or use the path "/graphql"`, name)
	}
}

// covers reports whether the route's path matches one. A bad pattern, which has its own error, does.
func (r Route) covers(path string) bool {
	mux := http.NewServeMux()
	if registerRoutes(mux, Route{Path: r.Path}) != nil {
		return true
	}
	_, pattern := mux.Handler(&http.Request{URL: &url.URL{Path: path}})
	return pattern != ""
}
