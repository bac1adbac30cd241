package commands

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestOnlyThePromotedOfTwoLiveForksWrites(t *testing.T) {
	written := make(chan string, 10)
	shop := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { written <- r.URL.Path }))
	defer shop.Close()
	c := newTerminal(t)
	source := c.session("undecided", c.Policy(t, map[string]api.EgressRule{"shop": {Host: "shop.test", ConnectTo: shop.Listener.Addr().String()}}))
	c.Sh(t, source, "echo order > /dev/shm/plan")

	forks := asJSON[[]api.Session](c, "fork --from-session undecided --name option --count 2 --writes staged --wait-durable")
	for _, fork := range forks {
		t.Cleanup(func() {
			if err := c.Client.Sessions.Purge(context.Background(), fork.ID); err != nil {
				t.Error(err)
			}
		})
		if fork.Durability != api.DurabilityDurable {
			t.Errorf("the durability of %s is %q", fork.Name, fork.Durability)
		}
		c.Sh(t, &fork, `wget -q -O /dev/null --post-data x "http://shop.test/$(cat /dev/shm/plan)/$(hostname)"`)
	}
	c.expect(0, "promote option-2", "Sent 1 proposal, and rejected 1")
	if len(written) != 1 {
		t.Fatalf("the shop had %d writes, want one", len(written))
	}
	if got := <-written; got != "/order/option-2" {
		t.Errorf("the shop's write was to %s", got)
	}
}
