package gateway_test

import (
	"io"
	"net/http"
	"sync"
	"testing"
)

// beginLargeSend returns once upstream has the start of a large write. It takes the rest after resume.
func (w world) beginLargeSend(g *guest) (resume func()) {
	begun, resumed := make(chan struct{}), make(chan struct{})
	begin, resume := sync.OnceFunc(func() { close(begun) }), sync.OnceFunc(func() { close(resumed) })
	w.t.Cleanup(resume)
	w.Upstream.Handle(func(_ http.ResponseWriter, r *http.Request) {
		begin()
		<-resumed
		_, _ = io.Copy(io.Discard, r.Body)
	})
	answered := make(chan reply, 1)
	go func() { answered <- w.uploadLarge(g) }()
	select {
	case <-begun:
	case got := <-answered:
		w.t.Fatalf("got %s before upstream had anything", got)
	}
	return resume
}

func TestALargeWriteThatIsInterruptedIsNotSentAgain(t *testing.T) {
	inDoubtAfter := func(restart func(world, *guest) *guest) func(world) {
		return func(w world) {
			g := w.NewSession()
			w.beginLargeSend(g)
			g = restart(w, g)
			w.awaitSpooled(0)
			w.Host = g.Host
			w.expect(w.uploadLarge(g), inDoubt)
			w.equal("connections upstream", len(w.Upstream.Dialed()), 1)
		}
	}
	each(t, map[string]func(world){
		"by a capture and a restore": func(w world) {
			g := w.NewSession()
			resume := w.beginLargeSend(g)
			g = g.Restore(g.Checkpoint())
			resume()
			w.awaitSpooled(0)
			w.expect(w.uploadLarge(g), replayed)
			w.equal("connections upstream", len(w.Upstream.Dialed()), 1)
		},
		"by a crash": inDoubtAfter(world.crash),
		"by a shutdown": inDoubtAfter(func(w world, g *guest) *guest {
			g.Host.Stop()
			return w.restart(g)
		}),
	})
}
