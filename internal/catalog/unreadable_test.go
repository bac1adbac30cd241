package catalog_test

import (
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestUnreadableRecordIsReportedByEveryListAndCounted(t *testing.T) {
	c := indexedCatalog(t)
	well, hurt, neverIndexed := addSession(t, c, "a"), addSession(t, c, "a"), sessionOn(c, "a")
	for _, s := range []*catalog.Session{hurt, neverIndexed} {
		testhost.Must(c.Etcd.Put(t.Context(), c.Sessions.Key("p", s.ID), "{"))(t)
	}
	succeed(t, c.BuildIndex(t.Context()))
	want := slices.Sorted(slices.Values([]string{hurt.ID, neverIndexed.ID}))
	for _, q := range []catalog.Query{{}, {HostID: "a"}, {Project: "p", State: "running"}, {NewestFirst: true}} {
		page := testhost.Must(c.Sessions.Page(t.Context(), q, "", 10))(t)
		var reported []string
		for _, u := range page.Unreadable {
			reported = append(reported, u.ID)
		}
		if len(page.Items) != 1 || page.Items[0].ID != well.ID || !slices.Equal(reported, want) {
			t.Errorf("%+v gives %+v", q, page)
		}
	}
	if page := testhost.Must(c.Sessions.Page(t.Context(), catalog.Query{Project: "q", State: "running"}, "", 10))(t); page.Unreadable != nil {
		t.Errorf("another project is told of %v", page.Unreadable)
	}
	if p := testhost.Must(c.Project(t.Context(), "p"))(t); p.Usage.Sessions != 3 || p.UnreadableSessions != 2 {
		t.Errorf("the project is %+v", p)
	}
}

func TestDamagedRecordIsDeletedWithAllThatLeadsToIt(t *testing.T) {
	c := indexedCatalog(t)
	policy := testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, "a"), catalog.Request{}))(t)
	for _, damage := range []string{"\xff", `{}`, `{"format":1,"data":null}`, `{"format":1,"data":{"epoch":"x"}}`} {
		s := addSession(t, c, "a")
		changeSession(t, c, s, func(s *catalog.Session) { s.PolicyID, s.Labels = policy.ID, map[string]string{"k": "v"} })
		testhost.Must(c.Etcd.Put(t.Context(), c.Sessions.Key("p", s.ID), damage))(t)
		succeed(t, c.BuildIndex(t.Context()))
		expect := watchHost(t, c, "a")
		testhost.Must(c.Sessions.DeleteUnreadable(t.Context(), "p", s.Name))(t)
		expect("deleted", s)
		if left := keysWith(t, c, s.ID); left != nil {
			t.Errorf("%q left %q", damage, left)
		}
	}
}

func TestOnlyADamagedRecordThatNothingUsesIsDeletedAsUnreadable(t *testing.T) {
	c := indexedCatalog(t)
	policy := testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, "a"), catalog.Request{}))(t)
	s := addSession(t, c, "a")
	changeSession(t, c, s, func(s *catalog.Session) { s.PolicyID = policy.ID })
	_, err := c.Policies.DeleteUnreadable(t.Context(), "p", "a")
	wantProblem(t, err, api.CodeWrongState, "not damaged")

	testhost.Must(c.Etcd.Put(t.Context(), c.Policies.Key("p", policy.ID), "{"))(t)
	_, err = c.Policies.DeleteUnreadable(t.Context(), "p", "a")
	wantProblem(t, err, api.CodeInUse, s.Name)

	testhost.Must(c.Etcd.Put(t.Context(), c.Sessions.Key("p", s.ID), `{"format":2,"data":[]}`))(t)
	_, err = c.Sessions.DeleteUnreadable(t.Context(), "p", s.ID)
	wantProblem(t, err, api.CodeIncompatible, "upgrade hostd")
}
