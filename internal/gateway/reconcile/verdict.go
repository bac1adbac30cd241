package reconcile

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// find returns what the write made, or nil if the answer says that there is no such
// thing. An error means that it says neither, and quotes nothing of it.
func (l *lookup) find(how *api.Reconcile, answer *api.Response) (*jsontree.Node, error) {
	n := jsontree.Parse(answer.Body)
	switch status := answer.Status; {
	// A proxy whose service is down may answer 404 too, but seldom in JSON.
	case status == http.StatusNotFound && l.NamesObject && n.Is(jsontree.Object):
		return nil, nil
	case status/100 != 2 || status == http.StatusAccepted || status == http.StatusPartialContent:
		return nil, fmt.Errorf("the service answered %d", status)
	case n == nil:
		return nil, fmt.Errorf("the answer is not JSON of at most %d values", jsontree.MaxNodes)
	}
	for _, step := range how.FoundSteps() {
		_, notIndex := strconv.ParseUint(step, 10, 31)
		if notIndex == nil && isEmpty(n, jsontree.Array) {
			return nil, nil
		}
		n = n.At(step)
	}
	switch {
	case n == nil:
		// This is how a misspelt found looks, and an error with a status of 200.
		return nil, fmt.Errorf("the answer has no %q", how.Found)
	case isEmpty(n, jsontree.Array), string(n.Raw) == "null", string(n.Raw) == "false":
		return nil, nil
	case isEmpty(n, jsontree.Object), isBlank(n):
		return nil, fmt.Errorf("the answer's %q is zero or blank, which could mean either", how.Found)
	}
	return n, nil
}

func isEmpty(n *jsontree.Node, kind jsontree.Kind) bool { return n.Is(kind) && len(n.Children) == 0 }

// isBlank is true of "" and 0. It takes in "0" and "false", since some services give everything as text.
func isBlank(n *jsontree.Node) bool {
	return strings.Trim(n.Text(), "-0.") == "" || strings.EqualFold(n.Text(), "false")
}

// happened returns the resolution for a write whose lookup found a value.
func (l *lookup) happened(value *jsontree.Node) api.ActionResolve {
	word := api.ActionResolve{Happened: true, Reason: "the route's lookup found it"}
	if !l.Enveloped && len(value.Raw) <= api.MaxResponseBytes {
		word.Response = &api.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: value.Raw}
	}
	return word
}
