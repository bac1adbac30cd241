package console_test

import (
	"io"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestInboxHasASessionForJustAsLongAsItHasAProposalPending(t *testing.T) {
	w := gatewaytest.NewCluster(t).NewWorld(t)
	w.Allow(api.EgressRule{Host: "example.com"})
	s := newSite(t, w.Cluster, w.Project)
	stage := func(g *gatewaytest.Guest, body string) {
		resp, err := g.Client.Post("https://example.com/orders", "text/plain", strings.NewReader(body))
		gatewaytest.Check(err)
		defer resp.Body.Close()
		must(io.ReadAll(resp.Body))
	}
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
	stage(first, "order-a")
	stage(second, "order-b")
	stage(first, "order-c")
	expect("a", "c", "b")
	reject(first, 0)
	expect("b", "c")
	reject(first, 1)
	reject(second, 0)
	expect()
	// Its guest has not heard of those decisions.
	stage(first, "order-d")
	expect("d")
	w.StartStaged(w.Host, first.Session.FamilyID, api.NewID("ckp"), first.Checkpoint())
	expect("d", "d")
}
