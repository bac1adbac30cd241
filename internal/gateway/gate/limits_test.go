package gate

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestGuestsShareTheHostsTurnsToScan(t *testing.T) {
	// Its clock is not the real one.
	synctest.Test(t, func(t *testing.T) {
		host := NewHostLimits("")
		takeAll := func() (turns []func()) {
			g := &Gate{Limits: host.forGuest()}
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			for {
				done, refusal := g.AwaitScan(ctx)
				if refusal != nil {
					return turns
				}
				turns = append(turns, done)
			}
		}
		first, second, third := takeAll(), takeAll(), takeAll()
		first[0]()
		if got, want := [4]int{len(first), len(second), len(third), len(takeAll())}, [4]int{2, 2, 0, 1}; got != want {
			t.Errorf("four guests got %v turns, want %v", got, want)
		}
	})
}
