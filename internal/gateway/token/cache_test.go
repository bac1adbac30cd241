package token

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// endpoint gives tokens for an hour, numbered by their exchange. Its tests run on synctest's clock.
type endpoint struct {
	t      *testing.T
	source *Source
	tasks  sync.WaitGroup

	exchanges int
	takes     time.Duration
	err       error
}

func withEndpoint(t *testing.T, run func(e *endpoint)) {
	synctest.Test(t, func(t *testing.T) {
		e := &endpoint{t: t, source: new(Cache).Source("key")}
		defer e.tasks.Wait()
		run(e)
	})
}

func (e *endpoint) mint(string) (Token, error) {
	e.exchanges++
	time.Sleep(e.takes)
	if e.err != nil {
		return Token{}, e.err
	}
	return newToken(fmt.Sprint(e.exchanges), time.Now().Add(time.Hour))
}

func (e *endpoint) expect(want string) {
	e.t.Helper()
	got, err := e.source.Get(e.t.Context(), &e.tasks, e.mint)
	if err != nil {
		got = err.Error()
	}
	if got != want {
		e.t.Errorf("got %q, want %q", got, want)
	}
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	withEndpoint(t, func(e *endpoint) {
		e.expect("1")
		time.Sleep(time.Hour - renewalMargin - time.Second)
		e.expect("1")
		time.Sleep(time.Second)
		e.expect("2")
	})
}

func TestOneExchangeServesAllAndOutlivesItsFirstCaller(t *testing.T) {
	withEndpoint(t, func(e *endpoint) {
		e.takes = 10 * time.Second
		impatient, cancel := context.WithTimeout(e.t.Context(), time.Second)
		defer cancel()
		if got, err := e.source.Get(impatient, &e.tasks, e.mint); err == nil {
			e.t.Errorf("got %q before the exchange ended", got)
		}
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { e.expect("1") })
		}
		callers.Wait()
	})
}

func TestAGoodTokenServesWhileItsEndpointIsSlowOrDown(t *testing.T) {
	withEndpoint(t, func(e *endpoint) {
		e.expect("1")
		time.Sleep(time.Hour - renewalMargin)
		e.takes, e.err = exchangeTimeout, errors.New("down")
		began := time.Now()
		e.expect("1")
		e.expect("1")
		if waited := time.Since(began); waited != grace {
			e.t.Errorf("two requests waited for %s", waited)
		}
		time.Sleep(renewalMargin)
		e.expect("down")
	})
}

func TestAGuestCannotMakeTheHostHammerAnEndpoint(t *testing.T) {
	withEndpoint(t, func(e *endpoint) {
		e.err = errors.New("down")
		for range 600 {
			e.expect("down")
			time.Sleep(100 * time.Millisecond)
		}
		// They began after 0, 1, 3, 7, 15 and 31 seconds.
		e.err = nil
		time.Sleep(maxPause)
		e.expect("7")
		for _, step := range [][2]string{{"7", "8"}, {"7", "8"}, {"8", "9"}, {"9", "10"}, {"10", "10"}} {
			e.source.Reject(step[0])
			e.expect(step[1])
		}
		time.Sleep(rejectionPeriod + time.Second)
		e.source.Reject("10")
		e.expect("11")
	})
}
