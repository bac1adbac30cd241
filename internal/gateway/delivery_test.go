package gateway_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// rawPost writes a request over plain HTTP, and leaves the rest to the test.
func rawPost(g *guest, body string) *net.TCPConn {
	conn := must(g.Dial(context.Background(), "tcp", payHost+":80"))
	must(fmt.Fprintf(conn, "POST /v1/charges HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", payHost, len(body), body))
	return conn.(*net.TCPConn)
}

func readReply(conn net.Conn) reply {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return reply{err: err, status: resp.StatusCode, header: resp.Header, body: string(body)}
}

func rawExchange(g *guest, body string) reply {
	conn := rawPost(g, body)
	defer func() { _ = conn.Close() }()
	return readReply(conn)
}

// answered returns a channel that is closed once an answer has been written.
func (w world) answered() <-chan struct{} {
	written := make(chan struct{})
	w.at(gateway.PointAnswered, func() { close(written) })
	return written
}

func TestAnAnswerIsSeenOnlyIfTheGuestTookIt(t *testing.T) {
	each(t, map[string]func(world){
		"closed before the answer": func(w world) {
			g, release := w.NewSession(), w.stall()
			conn := rawPost(g, order)
			w.awaitEffects(1)
			check(conn.Close())
			w.expect(rawExchange(g, reworded), held)
			release()
			w.expect(rawExchange(g, order), replayed)
		},
		"closed with the answer acknowledged but unread": func(w world) {
			g, written := w.NewSession(), w.answered()
			conn := rawPost(g, order)
			<-written
			check(conn.Close())
			w.expect(rawExchange(g, order), replayed)
		},
		"closed with the last byte unread": func(w world) {
			g := w.NewSession()
			conn := rawPost(g, order)
			for text, one := "", make([]byte, 1); !strings.HasSuffix(text, `{"effect":1`); text += string(one) {
				must(conn.Read(one))
			}
			check(conn.Close())
			w.expect(rawExchange(g, order), replayed)
		},
		"closed in the middle of a large answer": func(w world) {
			large := strings.Repeat("0123456789", 600_000)
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) { w.Upstream.Count(r); _, _ = io.WriteString(out, large) })
			g := w.NewSession()
			conn := rawPost(g, order)
			must(io.CopyN(io.Discard, conn, 100_000))
			check(conn.Close())
			w.equal("whole answer replayed", w.expect(rawExchange(g, order), replayed).body == large, true)
		},
		"TLS closed politely with the answer unread": func(w world) {
			g, written := w.NewSession(), w.answered()
			config := g.TLS.Clone()
			config.ServerName = payHost
			conn := tls.Client(must(g.Dial(w.t.Context(), "tcp", payHost+":443")), config)
			req := must(http.NewRequestWithContext(w.t.Context(), "POST", charges, strings.NewReader(order)))
			req.Header.Set("Content-Type", "application/json")
			check(req.Write(conn))
			<-written
			check(conn.Close())
			w.expect(post(g, order), replayed)
		},
		"read, and the connection left open": func(w world) {
			g := w.NewSession()
			conn := rawPost(g, order)
			defer func() { _ = conn.Close() }()
			w.expect(readReply(conn), genuine)
			w.expect(rawExchange(g, order), genuine)
			w.effects(2)
		},
		"a guest that leaves before the claim sends nothing": func(w world) {
			g, conns := w.NewSession(), make(chan net.Conn, 1)
			w.at(ledger.PointConnected, func() { check((<-conns).Close()) })
			conns <- rawPost(g, order)
			eventually(w.t, "the request is dropped", func() bool { return len(must(w.Host.Gateway.EgressLog(g.Session.ID, "")).Items) == 1 })
			w.equal("actions", len(w.Actions()), 0)
			w.effects(0)
		},
		"nothing becomes seen while frozen": func(w world) {
			g := w.NewSession()
			conn := rawPost(g, order)
			w.expect(readReply(conn), genuine)
			g.Port.Freeze()
			check(conn.Close())
			time.Sleep(200 * time.Millisecond) // time in which to go wrong
			frozen := must(g.Port.Marks(w.t.Context()))
			g.Port.Thaw()
			w.expect(rawExchange(g, order), genuine)
			w.equal("first replay", w.expect(rawExchange(g.Restore(frozen), order), replayed).body, `{"effect":1}`)
		},
		"an answer waits out a capture": func(w world) {
			g, release := w.NewSession(), w.stall()
			conn := rawPost(g, order)
			defer func() { _ = conn.Close() }()
			w.awaitEffects(1)
			g.Port.Settle(w.t.Context())
			g.Port.Freeze()
			release()
			w.awaitState(api.ActionDone)
			check(conn.SetReadDeadline(time.Now().Add(200 * time.Millisecond)))
			w.equal("answer held back", os.IsTimeout(readReply(conn).err), true)
			check(conn.SetReadDeadline(time.Time{}))
			g.Port.Thaw()
			w.expect(readReply(conn), genuine)
		},
		"a suspended session keeps its marks, and its waivers": func(w world) {
			g := w.NewSession()
			w.expect(post(g, "1"), genuine)
			g.Checkpoint()
			release := w.stall()
			second := later(func() reply { return post(g, "2") })
			w.awaitEffects(2)
			g.Port.Settle(w.t.Context())
			g.Port.Freeze()
			g.Port.Close()
			release()
			w.expect(<-second, "reset")
			missed := w.awaitState(api.ActionDone)
			waived := w.waive(g, api.WaiverCreate{All: true})
			w.equal("waived", fmt.Sprint(len(waived), waived[0].ID), fmt.Sprint(1, missed.ID))
			w.expect(post(w.Attach(w.Host, g.NextEpoch()).Open(), "1"), genuine)
		},
	})
}

// The scripts take the gateway's address, its CA's file and a time-out. They
// print the answer's body.
var realClients = map[string][]string{
	"curl": {"sh", "-c", `curl -sS --noproxy '*' --connect-to "::$0" --cacert "$1" --max-time "$2" -d amount=1 ` + charges},
	"python3": {"python3", "-c", `
import http.client, socket, ssl, sys
host, port = sys.argv[1].split(":")
context = ssl.create_default_context(cafile=sys.argv[2])
context.verify_flags |= ssl.VERIFY_X509_STRICT
c = http.client.HTTPSConnection("` + payHost + `", timeout=float(sys.argv[3]), context=context)
c._create_connection = lambda _, *rest: socket.create_connection((host, int(port)), *rest)
c.request("POST", "/v1/charges", "amount=1")
sys.stdout.write(c.getresponse().read().decode())`},
}

func TestRealClientsAreProtectedAndCanStillRepeat(t *testing.T) {
	cases := map[string]func(world){}
	for name, command := range realClients {
		cases[name] = func(w world) {
			must(exec.LookPath(name))
			g, caFile := w.NewSession(), filepath.Join(w.t.TempDir(), "ca.pem")
			g.Assume(payHost + ":443")
			check(os.WriteFile(caFile, w.Host.Gateway.CACert(), 0o600))
			run := func(timeout string) string {
				out, _ := exec.CommandContext(w.t.Context(), command[0], append(command[1:len(command):len(command)], g.TCP, caFile, timeout)...).CombinedOutput()
				return string(out)
			}
			for i := range 3 {
				w.equal("deliberate repeat", run("60"), fmt.Sprintf(`{"effect":%d}`, i+1))
			}
			release := w.stall()
			eventually(w.t, "a request times out after it is sent", func() bool { run("1"); return len(w.Upstream.Effects()) == 4 })
			release()
			w.equal("retry", run("60"), `{"effect":4}`)
			w.effects(4)
		}
	}
	each(t, cases)
}
