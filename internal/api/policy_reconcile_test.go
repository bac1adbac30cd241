package api

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAReconcilerThatCannotWorkIsRefused(t *testing.T) {
	const good, at = "/c?invoice={body.invoice}", "routes[0].reconcile"
	for _, c := range []struct {
		reconcile         Reconcile
		rule, route, want string
	}{
		{reconcile: Reconcile{good, "data.0", "5m"}},
		{reconcile: Reconcile{"/c/{path.id}{header.X-Part}.json?q=ref:{query.a}%20x&m[k]={body.a.0}", ".", ""}},
		{reconcile: Reconcile{}, want: at + ".path " + at + ".found"},
		{reconcile: Reconcile{good, "data..id", "soon"}, want: at + ".absent_after " + at + ".found"},
		{reconcile: Reconcile{good, "data.*", ""}, want: at + ".found"},
		{reconcile: Reconcile{good, ".", ""}, route: TreatAsRead, want: at},
		{reconcile: Reconcile{good, ".", ""}, rule: `"mode":"unrecorded"`, want: at},
		{reconcile: Reconcile{good, ".", ""}, rule: `"protocol":"smtp"`, want: at + " routes[0].path"},
		{reconcile: Reconcile{good, ".", ""}, rule: `"credential":{"secret_id":"s","type":"aws_sigv4"}`, want: at},
	} {
		rule := EgressRule{Host: "pay", Routes: []Route{{Path: "/c/{id}", TreatAs: c.route, Reconcile: &c.reconcile}}}
		if err := json.Unmarshal([]byte("{"+c.rule+"}"), &rule); err != nil {
			t.Fatal(err)
		}
		if got := faultyPaths(rule.Validate()); got != c.want {
			t.Errorf("%+v: got faults at %q, want %q (%v)", c, got, c.want, rule.Validate())
		}
	}
	deletes := EgressRule{Host: "pay", Routes: []Route{{Method: "delete", Path: "/c", Reconcile: &Reconcile{Path: good, Found: "."}}}}
	if got := faultyPaths(deletes.Validate()); got != at {
		t.Errorf("a DELETE: got faults at %q", got)
	}
	for _, path := range []string{
		"https://other.example.com/{body.a}", "//other.example.com/{body.a}", "/c", "/c/{a}", "/c/{body.a", "/c/{body.*}", "/c/{path.other}",
		"/c/{envelope.to}", "/c?{body.a}=1", "/c?a=1&x{body.a}", "/c#{body.a}", "/c/%{body.a}", "/c?q=a {body.a}", "/c/../{body.a}",
		"/" + strings.Repeat("{body.a}", 17), "/{body.a}" + strings.Repeat("c", 1024),
	} {
		rule := EgressRule{Host: "pay", Routes: []Route{{Path: "/c/{id}", Reconcile: &Reconcile{Path: path, Found: "."}}}}
		if got := faultyPaths(rule.Validate()); got != at+".path" {
			t.Errorf("%.60s: got faults at %q", path, got)
		}
	}
}
