package policy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// maxGraphQLTokens also bounds the depth to which the parser recurses.
const maxGraphQLTokens = 15_000

// storedDocument lists the parameters that ask for a document that the server keeps.
var storedDocument = []string{"extensions", "documentId", "doc_id", "id", "operationName"}

func graphQLOperations(q request) (operations, bool) {
	asked := operations{}
	inQuery := func(name string) bool { return hasValue(q.URL.RawQuery, name) }
	if q.safe() {
		for document := range valuesIn(q.URL.RawQuery, "query") {
			if !asked.addDocument(document, "") {
				return nil, false
			}
		}
		return asked, !q.hasBody() && (len(asked) > 0 || !slices.ContainsFunc(storedDocument, inQuery))
	}
	if q.method != http.MethodPost || inQuery("query") || inQuery("operationName") {
		return nil, false
	}
	// One text can be JSON with one document, and a form with another.
	if claimsForm(q) && q.body != nil && (q.body.Encoded() || hasValue(string(q.body.Plain()), "query")) {
		return nil, false
	}
	for _, m := range q.json().Each() {
		name := ""
		if m.Get("operationName").Is(jsontree.String) {
			name = m.Get("operationName").Text()
		}
		if !m.Only("query", "variables", "operationName", "extensions") || !m.Get("query").Is(jsontree.String) ||
			!asked.addDocument(m.Get("query").Text(), name) {
			return nil, false
		}
	}
	return asked, true
}

// mutatesByURL leaves alone a query that is no document, such as a search's.
func mutatesByURL(q request) bool {
	return slices.ContainsFunc(slices.Collect(valuesIn(q.URL.RawQuery, "query")), func(text string) bool {
		document, err := parseGraphQL(text)
		if err != nil {
			// It may be one that is over the limit here, and not at the server.
			return strings.Contains(text, "mutation") && strings.Contains(text, "{")
		}
		return slices.ContainsFunc(document.Operations, func(op *ast.OperationDefinition) bool { return op.Operation == ast.Mutation })
	})
}

func parseGraphQL(text string) (*ast.QueryDocument, error) {
	return parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxGraphQLTokens)
}

// addDocument adds the top-level fields of the operation with a name or, given no
// name, of them all. It reports whether there was one.
func (asked operations) addDocument(text, name string) (found bool) {
	document, err := parseGraphQL(text)
	if err != nil {
		return false
	}
	fragments := map[string][]ast.SelectionSet{}
	for _, fragment := range document.Fragments {
		fragments[fragment.Name] = append(fragments[fragment.Name], fragment.SelectionSet)
	}
	// Queries come last, so that a fragment which a mutation shares counts as a write.
	for _, e := range []effect{writes, reads} {
		for _, op := range document.Operations {
			if (op.Operation == ast.Query) != (e == reads) || name != "" && name != op.Name {
				continue
			}
			found = true
			if asked.addFields(op.SelectionSet, fragments, e) == 0 {
				asked[operation{effect: e}]++
			}
		}
	}
	return found && len(asked) <= maxOperations
}

// addFields goes by a field's name, whatever its alias or directives. It takes each
// fragment out of fragments, so that neither a cycle nor a fan-out can keep it busy.
func (asked operations) addFields(set ast.SelectionSet, fragments map[string][]ast.SelectionSet, e effect) (added int) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			if s.Name != "__typename" {
				asked[operation{name: s.Name, effect: e}]++
				added++
			}
		case *ast.InlineFragment:
			added += asked.addFields(s.SelectionSet, fragments, e)
		case *ast.FragmentSpread:
			definitions := fragments[s.Name]
			delete(fragments, s.Name)
			for _, definition := range definitions {
				added += asked.addFields(definition, fragments, e)
			}
		}
	}
	return added
}
