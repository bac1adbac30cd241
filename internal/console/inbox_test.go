package console_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func post(g *gatewaytest.Guest, body string) {
	resp, err := g.Client.Post("https://example.com/orders", "text/plain", strings.NewReader(body))
	gatewaytest.Check(err)
	defer resp.Body.Close()
	must(io.ReadAll(resp.Body))
}

func TestInboxHasASessionForJustAsLongAsItHasAProposalPending(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.Allow(api.EgressRule{Host: "example.com"})
	s := newSite(t, w.Cluster, w.Project)
	expect := func(bodies ...string) {
		t.Helper()
		page := s.get("")
		var got []string
		for _, after := range strings.Split(page, "<pre>order-")[1:] {
			got = append(got, after[:1])
		}
		if strings.Join(got, "") != strings.Join(bodies, "") || (len(got) == 0) != strings.Contains(page, "Nothing needs you") {
			t.Fatalf("the inbox has the orders %v, want %v:\n%s", got, bodies, page)
		}
	}
	reject := func(g *gatewaytest.Guest, i int) {
		must(s.ledger.Reject(t.Context(), w.Project, g.Proposals()[i].ID, api.ProposalReject{}))
	}

	expect()
	first, second := w.NewStaged(), w.NewStaged()
	post(first, "order-a")
	post(second, "order-b")
	post(first, "order-c")
	expect("a", "c", "b")
	reject(first, 0)
	expect("b", "c")
	reject(first, 1)
	reject(second, 0)
	expect()
	// Its guest has not heard of those decisions.
	post(first, "order-d")
	expect("d")
	w.StartStaged(w.Host, first.Session.FamilyID, api.NewID("ckp"), first.Checkpoint())
	expect("d", "d")
}

func TestInboxShowsTheRestBesideAHoldWhoseActionCannotBeRead(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.Allow(api.EgressRule{Host: "example.com"})
	s := newSite(t, w.Cluster, w.Project)
	g := w.NewSession()
	before := g.Checkpoint()
	post(g, "one")
	post(g.Restore(before), "another")
	post(w.NewStaged(), "order-a")
	gatewaytest.Eventually(t, "the inbox has the hold", func() bool { return strings.Contains(s.get(""), "may not write to") })

	s.damage("/actions/" + g.Session.FamilyID + "/")
	if page := s.get("lineages/" + g.Session.ID); !strings.Contains(page, "cannot be read") || !strings.Contains(page, g.Session.ID) {
		t.Errorf("the lineage is:\n%s", page)
	}
	if page := s.get(""); !strings.Contains(page, "What holds it cannot be read") || !strings.Contains(page, "<pre>order-a") {
		t.Errorf("the inbox is:\n%s", page)
	}
}

// damage spoils each record whose key has part in it.
func (s *site) damage(part string) {
	for _, kv := range must(s.Catalog.Etcd.Get(s.t.Context(), "/cairn/", clientv3.WithPrefix(), clientv3.WithKeysOnly())).Kvs {
		if key := string(kv.Key); strings.Contains(key, part) {
			must(s.Catalog.Etcd.Put(s.t.Context(), key, "not a record"))
		}
	}
}

func TestInboxShowsTheRestBesideADoubtAndAProposalThatCannotBeRead(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.Allow(api.EgressRule{Host: "example.com"})
	s, doubter, proposer := newSite(t, w.Cluster, w.Project), w.NewSession(), w.NewStaged()
	w.Upstream.Handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	post(doubter, "one")
	post(proposer, "order-a")
	post(w.NewStaged(), "order-b")
	gatewaytest.Eventually(t, "the inbox has the doubt", func() bool { return strings.Contains(s.get(""), "Did this write") })

	s.damage("/actions/" + doubter.Session.FamilyID + "/")
	s.damage("/proposals/" + proposer.Session.FamilyID + "/")
	page := s.get("")
	for _, want := range []string{"A write may be in doubt", "its proposals cannot be read", "<pre>order-b"} {
		if !strings.Contains(page, want) {
			t.Errorf("the inbox lacks %q:\n%s", want, page)
		}
	}
}
