package gateway_test

import (
	"io"
	"net/http"
	"testing"
)

func TestALargeWriteOverHTTP2(t *testing.T) {
	each(t, map[string]func(world){
		"is sent once, and matches its like in either version": func(w world) {
			arrived, g := w.sink(http.StatusOK), onlyHTTP2(w.NewSession())
			before := g.Checkpoint()
			first := w.expect(w.uploadLarge(g), genuine)
			w.equal("what upstream got", first.body, must(checksum(noise(1, largeBytes))))
			g = onlyHTTP2(g.Restore(before))
			w.equal("with no length", w.expect(w.upload(g, noise(1, largeBytes), undeclared), replayed).body, first.body)
			w.equal("in HTTP/1.1", w.expect(w.uploadLarge(g.Restore(before)), replayed).body, first.body)
			w.equal("effects", arrived.Load(), int64(1))
			w.awaitSpooled(0)
		},
		"is dropped from the spool when its stream is reset": func(w world) {
			g := onlyHTTP2(w.NewSession())
			body, feed := io.Pipe()
			failed := make(chan error, 1)
			go func() { failed <- w.upload(g, body, largeBytes).err }()
			must(io.Copy(feed, noise(1, 1<<20)))
			w.awaitSpooled(1)
			check(feed.CloseWithError(io.ErrUnexpectedEOF))
			w.equal("the upload failed", <-failed != nil, true)
			w.awaitSpooled(0)
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
			w.expect(post(g, order), genuine)
		},
	})
}
