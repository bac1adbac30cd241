package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

func TestALargeWriteIsLedgered(t *testing.T) {
	each(t, map[string]func(world){
		"sent once, replayed whether or not its length is declared, held and explained": func(w world) {
			// A guest that has room for only one body shows that each gives its room back.
			w.Host.Gateway.Spool().Room.Most = largeBytes * 3 / 2
			arrived, g := w.sink(http.StatusOK), w.NewSession()
			before := g.Checkpoint()
			first := w.expect(w.uploadLarge(g), genuine)
			w.equal("what upstream got", first.body, must(checksum(noise(1, largeBytes))))
			kept := w.contentOf(first).Request
			w.equal("its recorded size", fmt.Sprint(kept.BodyBytes, kept.Partial), fmt.Sprint(largeBytes, true))
			w.equal("its start is kept", len(kept.Body) > 60<<10 && bytes.HasPrefix(must(io.ReadAll(noise(1, 64<<10))), kept.Body), true)

			g = g.Restore(before)
			changed := io.MultiReader(noise(1, largeBytes-1), strings.NewReader("!"))
			summary := w.expect(w.upload(g, changed, largeBytes), held).refusal().Nearest.Summary()
			w.equal(summary+" names the body", strings.Contains(summary, "body"), true)
			w.equal("the replay", w.expect(w.upload(g, noise(1, largeBytes), undeclared), replayed).body, first.body)
			w.equal("effects", arrived.Load(), int64(1))
			w.awaitSpooled(0)
		},
		"in doubt, and not sent again under upstream_idempotency": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"}})
			arrived, g := w.sink(http.StatusBadGateway), w.NewSession()
			w.expect(w.uploadLarge(g), inDoubt)
			w.equal("advice to retry", w.expect(w.uploadLarge(g), inDoubt).header.Get("X-Should-Retry"), "false")
			w.equal("effects", arrived.Load(), int64(1))
			w.awaitSpooled(0)
		},
		"under a key that is not in its body": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Path: "/v1/charges", Key: []string{"header.X-Order"}}}})
			w.sink(http.StatusOK)
			w.expect(w.uploadLarge(w.NewSession(), "X-Order", "7"), genuine)
			w.expect(w.uploadLarge(w.NewSession(), "X-Order", "7"), replayed)
		},
		"in doubt once upstream stalls, long before its deadline": func(w world) {
			w.Timing = ledger.Timing{Send: 5 * time.Second, Sweep: 20 * time.Millisecond}
			w.Host = w.StartHost(w.Host.ID)
			over := make(chan struct{})
			defer close(over)
			w.Upstream.Handle(func(http.ResponseWriter, *http.Request) { <-over })
			w.expect(w.uploadLarge(w.NewSession()), inDoubt)
			detail := w.Actions()[0].Detail
			w.equal(detail+" tells of a stall", strings.Contains(detail, "stopped taking"), true)
			w.awaitSpooled(0)
		},
	})
}

func TestALargeWriteIsRefusedWithNothingSent(t *testing.T) {
	const beyondAnyDisk = 1 << 60
	cases := map[string]func(world){
		"declared past the limit, before its body": func(w world) {
			w.expectRefusal(readReply(w.beginPost(w.NewSession(), gate.MaxSpooledBytes+1)), tooLarge, "8192 MiB")
		},
		"growing past the limit": func(w world) {
			w.Host.Gateway.Spool().MaxBytes = largeBytes - 1
			w.expectRefusal(w.upload(w.NewSession(), noise(1, largeBytes), undeclared), tooLarge, "send it in parts")
		},
		"more than the disk can take": func(w world) {
			w.Host.Gateway.Spool().MaxBytes = beyondAnyDisk
			w.expectRefusal(readReply(w.beginPost(w.NewSession(), beyondAnyDisk)), busy, "too full")
		},
		"cut short": func(w world) {
			conn := w.beginPost(w.NewSession(), largeBytes)
			must(io.CopyN(conn, zeros{}, 2<<20))
			w.awaitSpooled(1)
			eventually(w.t, "the file has no name", func() bool {
				return slices.ContainsFunc(slices.Collect(maps.Values(w.spooled())), func(name string) bool { return strings.HasSuffix(name, " (deleted)") })
			})
			check(conn.(interface{ CloseWrite() error }).CloseWrite())
			w.expectRefusal(readReply(conn), "400 bad_request", "did not arrive whole")
		},
		"on a disk that fills in mid-body, until there is room": func(w world) {
			w.Host.Gateway.Spool().Room.Most = largeBytes
			g := w.NewSession()
			conn := w.beginPost(g, largeBytes)
			must(io.CopyN(conn, zeros{}, 2<<20))
			w.awaitSpooled(1)
			w.fillDisk()
			must(io.CopyN(conn, zeros{}, 1))
			check(conn.(interface{ CloseWrite() error }).CloseWrite())
			w.expectRefusal(readReply(conn), busy, "too full")
			w.sink(http.StatusOK)
			w.expect(w.uploadLarge(g), genuine)
		},
		"past its guest's room or its host's, until there is some": func(w world) {
			const size = 64 << 20
			s := w.Host.Gateway.Spool()
			s.Room.Most, s.Room.Size, s.Patience = size, 2*size, time.Millisecond
			greedy, other := w.NewSession(), w.NewSession()
			for i, g := range []*guest{greedy, other} {
				w.beginPost(g, size)
				w.awaitSpooled(i + 1)
				w.expect(w.uploadLarge(g), busy)
			}
			third := w.NewSession()
			w.expect(w.uploadLarge(third), busy)
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
			greedy.Port.Close()
			w.sink(http.StatusOK)
			eventually(w.t, "there is room", func() bool { return w.uploadLarge(third).String() == genuine })
		},
		"a key in its body, whether or not its length is declared": func(w world) {
			w.Allow(keyedPay)
			for _, length := range []int64{largeBytes, undeclared} {
				w.expectRefusal(w.upload(w.NewSession(), noise(1, largeBytes), length), tooLarge, "body.invoice in a route's key")
			}
		},
		"a key that the policy gains while the body arrives": func(w world) {
			conn := w.beginPost(w.NewSession(), largeBytes)
			w.awaitSpooled(1)
			w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Path: "/", Key: []string{"body.invoice"}}}})
			must(io.CopyN(conn, zeros{}, largeBytes))
			w.equal("the cause is named", strings.Contains(w.expect(readReply(conn), tooLarge).body, "body.invoice"), true)
			w.effects(0)
			w.awaitSpooled(0)
		},
		"for the gateway itself": func(w world) {
			got := postTo(w.NewSession(), "http://"+api.GuestAPIHost+"/v1/once", strings.Repeat(" ", gateway.MaxRequestBytes+1))
			w.expectRefusal(got, tooLarge, "32 MiB")
		},
	}
	each(t, cases)
}
