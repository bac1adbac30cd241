package gateway_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAStreamsAnswerIsSeenOnlyIfTheGuestTookIt(t *testing.T) {
	after := func(want string, act func(f *framed, stream uint32)) func(world) {
		return func(w world) {
			g := w.NewSession()
			f := w.dialFramed(g)
			act(f, f.post(order))
			w.expect(again(g), want)
		}
	}
	each(t, map[string]func(world){
		"echoed": after(genuine, func(f *framed, _ uint32) { check(f.WritePing(true, f.readAnswer())) }),
		"echoed, and then reset": after(genuine, func(f *framed, stream uint32) {
			check(f.WritePing(true, f.readAnswer()))
			check(f.WriteRSTStream(stream, http2.ErrCodeCancel))
		}),
		"a reset that crosses the answer": after(replayed, func(f *framed, stream uint32) {
			ping := f.readAnswer()
			check(f.WriteRSTStream(stream, http2.ErrCodeNo))
			check(f.WritePing(true, ping))
		}),
		"read, and closed with no echo": after(genuine, func(f *framed, _ uint32) {
			f.readAnswer()
			f.sync()
			check(f.WriteGoAway(0, http2.ErrCodeNo, nil))
			check(f.conn.Close())
		}),
		"read, and closed for an error": after(replayed, func(f *framed, _ uint32) {
			f.readAnswer()
			check(f.WriteGoAway(0, http2.ErrCodeProtocol, nil))
			check(f.conn.Close())
		}),
		"closed with the answer unread": after(replayed, func(f *framed, _ uint32) {
			f.head()
			check(f.conn.Close())
		}),
		"a reset loses only its own stream's answer": func(w world) {
			g, release := w.NewSession(), w.stall()
			f := w.dialFramed(g)
			given := f.post(order)
			f.post(reworded)
			w.awaitEffects(2)
			check(f.WriteRSTStream(given, http2.ErrCodeCancel))
			f.sync()
			release()
			check(f.WritePing(true, f.readAnswer()))
			w.equal("held by", len(w.expect(postTo(g, plainCharges, "3"), held).refusal().Actions), 1)
			w.expect(again(g), replayed)
			w.expect(postTo(g, plainCharges, reworded), genuine)
		},
		"unread at a capture": func(w world) {
			g, written := w.NewSession(), w.answered()
			f := w.dialFramed(g)
			f.post(order)
			<-written
			unread := g.Checkpoint()
			check(f.WritePing(true, f.readAnswer()))
			read := g.Checkpoint()
			w.expect(again(g.Fork(unread, api.LedgerShared)), replayed)
			w.expect(again(g.Fork(read, api.LedgerShared)), genuine)
		},
		"a capture leaves the program time to take what its library echoed": func(w world) {
			g := w.NewSession()
			f := w.dialFramed(g)
			f.post(order)
			ping, unechoed := f.readAnswer(), time.Now()
			check(f.WritePing(true, ping))
			f.sync()
			read := g.Checkpoint()
			w.equal("the guest has run for two seconds", time.Since(unechoed) >= 2*time.Second, true)
			w.expect(again(g.Fork(read, api.LedgerShared)), genuine)
		},
		"kept back by flow control at a capture": func(w world) {
			g := w.NewSession()
			f := w.dialFramed(g, http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
			stream := f.post(order)
			f.head()
			waiting := g.Checkpoint()
			check(f.WriteWindowUpdate(stream, 100))
			check(f.WritePing(true, f.readAnswer()))
			read := g.Checkpoint()
			w.expect(again(g.Fork(waiting, api.LedgerShared)), replayed)
			w.expect(again(g.Fork(read, api.LedgerShared)), genuine)
		},
		"the next hostd knows which were echoed": func(w world) {
			g := w.NewSession()
			f := w.dialFramed(g)
			f.post(reworded)
			check(f.WritePing(true, f.readAnswer()))
			g.Checkpoint()
			f.post(order)
			f.readAnswer()
			g.Host.Kill()
			g = w.restart(g)
			w.expect(again(g), replayed)
			w.expect(postTo(g, plainCharges, reworded), genuine)
		},
	})
}

func TestStreamsAreBounded(t *testing.T) {
	each(t, map[string]func(world){
		"each counts as a connection": func(w world) {
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				out.WriteHeader(http.StatusOK)
				out.(http.Flusher).Flush()
				<-r.Context().Done()
			})
			g, statuses := w.NewSession(), map[string]int{}
			var conns []*framed
			for range 6 {
				conns = append(conns, w.dialFramed(g))
			}
			for _, f := range conns {
				for range 90 {
					f.open("GET", "/", "")
				}
				for range 90 {
					statuses[f.head().PseudoValue("status")]++
				}
			}
			// Of 512, six are the connections, and one is for the next to be accepted.
			w.equal("statuses", fmt.Sprint(statuses), "map[200:505 503:35]")
			check(conns[0].conn.Close())
			eventually(w.t, "there is room again", func() bool {
				conns[5].open("GET", "/", "")
				return conns[5].head().PseudoValue("status") == "200"
			})
		},
		"those that are reset at once leave nothing taken": func(w world) {
			g := w.NewSession()
			for range 12 {
				f := w.dialFramed(g)
				for range 50 {
					check(f.WriteRSTStream(f.open("GET", "/", ""), http2.ErrCodeCancel))
				}
				f.sync()
			}
			eventually(w.t, "a stream is served", func() bool { return get(onlyHTTP2(g), charges).String() == genuine })
		},
		"headers without end close the connection": func(w world) {
			f := w.dialFramed(w.NewSession())
			field := append([]byte{0, 1, 'a', 100}, make([]byte, 100)...)
			for i := range 100 {
				field[4+i] = 'b'
			}
			err := f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: field})
			for sent := 0; err == nil; sent += len(field) {
				w.equal("over 256 MiB of headers taken", sent > 256<<20, false)
				err = f.WriteContinuation(1, false, field)
			}
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
		},
	})
}
