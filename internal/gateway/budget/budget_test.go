package budget_test

import (
	"context"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/budget"
)

func TestGreedyGuestsLeaveANeighbourItsOwn(t *testing.T) {
	pool := &budget.Pool{Size: 100, Own: 5, Most: 65}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	takeAll := func(s *budget.Share) (n int64) {
		for s.Take(ended, 1) {
			n++
		}
		return n
	}
	first, second, third := pool.Share(), pool.Share(), pool.Share()
	if got, want := [3]int64{takeAll(first), takeAll(second), takeAll(third)}, [3]int64{65, 45, 5}; got != want {
		t.Fatalf("three guests took %v, want %v", got, want)
	}
	waiter := make(chan bool)
	go func() { waiter <- third.Take(t.Context(), 50) }()
	first.Return(65)
	if !<-waiter {
		t.Fatal("a waiter did not get what was returned")
	}
	if got := takeAll(first); got != 15 {
		t.Fatalf("the first guest then took %d, want its own 5 and the last 10", got)
	}
}
