package gc

import (
	"bytes"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// paid is a cluster with one action, whose answer is in the store.
type paid struct {
	*cluster
	*gatewaytest.World
	guest   *gatewaytest.Guest
	receipt []byte
}

func newPaid(t *testing.T) *paid {
	p := &paid{cluster: newCluster(t), receipt: random(1, 64<<10)}
	p.World = (&gatewaytest.Cluster{Catalog: p.cluster.Catalog, Key: p.key, Store: p.process()}).NewWorld(t)
	p.guest = p.NewSession()
	gatewaytest.Must(gatewaytest.Pay(t.Context(), p.Host.Ledger.Attach(p.guest.Session), p.receipt))
	return p
}

func (p *paid) archive() {
	check(p.t, gatewaytest.EagerArchiver(p.Operator()).ArchiveAll(p.t.Context()))
}

func (p *paid) wantReplay() {
	p.t.Helper()
	p.Store = p.process()
	answer, err := gatewaytest.Pay(p.t.Context(), p.Operator().Attach(p.guest.Session), nil)
	if err != nil || !answer.Replayed || !bytes.Equal(answer.Response.Body, p.receipt) {
		p.t.Fatalf("the payment was not replayed: %v", err)
	}
}

func TestASegmentIsKeptUntilItsFamilyGoes(t *testing.T) {
	p := newPaid(t)
	p.archive()
	p.wantDeleted(api.GCRequest{}, 1) // the answer's own pack
	p.wantReplay()
	check(t, p.Operator().Erase(t.Context(), p.LedgerID))
	p.wantDeleted(api.GCRequest{}, 1)
}

func TestArchivingDuringACollectionLosesNothing(t *testing.T) {
	for _, point := range []string{PointMarked, PointBarrier, PointSettled} {
		t.Run(point, func(t *testing.T) {
			p := newPaid(t)
			at(t, map[string]func(){point: p.archive})
			// The first collection meets the answer's own pack, and the second the segment.
			for range 2 {
				gatewaytest.Must(p.gc(api.GCRequest{}))
				p.wantReplay()
			}
		})
	}
}

func TestASegmentThatLostItsPinIsWrittenAgain(t *testing.T) {
	p := newPaid(t)
	at(t, map[string]func(){ledger.PointArchiveStored: sync.OnceFunc(func() {
		check(t, p.DropPins(t.Context(), "operator"))
		p.wantDeleted(api.GCRequest{}, 1)
	})})
	p.archive()
	p.wantReplay()
}
