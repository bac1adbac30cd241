package policy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// GitHub Enterprise Server has its APIs under /api.
var gitHubPreset = preset{
	post: byPath(
		paths(`(/api/v3)?/(markdown(/raw)?|repos/{}/{}/releases/generate-notes|(orgs|users)/{}/attestations/bulk-list)`),
		paths(`(/api/v3)?/app/installations/\d+/access_tokens`),
	),
	getWrites:  func(q request) bool { return atGitHubGraphQL(q) && mutatesByURL(q) },
	operations: gitHubOperations, endpoint: "/graphql", judge: judgeGitHub,
}

func atGitHubGraphQL(q request) bool {
	return q.loosePath() == "/graphql" || q.loosePath() == "/api/graphql"
}

// gitHubOperations looks at one path, since the REST API ignores members that it
// does not know: a POST of a GraphQL query to /repos/o/r/forks makes a fork.
func gitHubOperations(q request) (operations, bool) {
	if !atGitHubGraphQL(q) {
		return nil, true
	}
	return graphQLOperations(q)
}

// judgeGitHub is for GraphQL, which says 200 where the REST API says 403, 429 or 502.
func judgeGitHub(q request, resp *api.Response) Verdict {
	if resp.Status != http.StatusOK || !atGitHubGraphQL(q) {
		return Verdict{}
	}
	answer := jsontree.Parse(resp.Body)
	faults := answer.Get("errors").Each()
	timedOut := func(fault *jsontree.Node) bool {
		return strings.HasPrefix(fault.Get("message").Text(), "Something went wrong while executing your query")
	}
	unlimited := func(fault *jsontree.Node) bool {
		return !slices.Contains([]string{"RATE_LIMITED", "RATE_LIMIT"}, fault.Get("type").Text())
	}
	switch {
	case slices.ContainsFunc(faults, timedOut):
		return verdict(api.ActionInDoubt, resp, "")
	// With any data, even null, the document has begun to run.
	case len(faults) > 0 && answer.Get("data") == nil && !slices.ContainsFunc(faults, unlimited):
		return verdict(api.ActionVoid, resp, faults[0].Get("type").Text())
	}
	return Verdict{}
}
