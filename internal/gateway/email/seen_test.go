package email_test

import (
	"context"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestARepeatAfterASeenReplyIsSent(t *testing.T) {
	each(t, map[string]func(world){
		"on the same connection": func(w world) {
			g := w.NewSession()
			before, c := g.Checkpoint(), w.connect(g)
			for range 3 {
				w.expect(c.send(letter("Please pay.")), sent)
			}
			check(c.Quit())
			c = w.connect(g.Restore(before))
			for _, want := range []string{replayed, replayed, replayed, sent} {
				w.expect(c.send(letter("Please pay.")), want)
			}
			w.delivered(4)
		},
		"after a close with no QUIT": func(w world) {
			g := w.NewSession()
			for range 2 {
				c := w.connect(g)
				w.expect(c.send(letter("Please pay.")), sent)
				check(c.Close())
			}
		},
		"while the first connection is idle": func(w world) {
			g := w.NewSession()
			c := w.connect(g)
			w.expect(c.send(letter("Please pay.")), sent)
			w.expect(w.send(g, letter("Please pay.")), sent)
			w.expect(c.send(letter("Thank you.")), sent)
		},
		"from a later checkpoint": func(w world) {
			g := w.NewSession()
			w.expect(w.send(g, letter("Please pay.")), sent)
			w.expect(w.send(g.Fork(g.Checkpoint(), api.LedgerShared), letter("Please pay.")), sent)
		},
		"after its host is killed just as it hangs up": func(w world) {
			g := w.NewSession()
			c := must(w.dial(g, 25))
			w.expect(c.send(letter("Please pay.")), sent)
			check(c.conn.Close())
			w.Host.Kill()
			g = w.Attach(w.StartHost(g.Host.ID), g.Session).Open()
			w.expect(w.sendOn(g, 25, nil, letter("Please pay.")), sent)
		},
		"after its host is killed": func(w world) {
			g := w.NewSession()
			w.expect(w.connect(g).send(letter("Please pay.")), sent)
			w.Host.Kill()
			w.expect(w.send(w.Attach(w.StartHost(g.Host.ID), g.Session).Open(), letter("Please pay.")), sent)
		},
	})
}

// awaitBytes returns once conn has something to read, and leaves it unread.
func awaitBytes(conn net.Conn) {
	check(must(conn.(*net.TCPConn).SyscallConn()).Read(func(fd uintptr) bool {
		n, _, _ := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return n > 0
	}))
}

func TestARetryAfterALostReplyIsReplayed(t *testing.T) {
	losing := func(giveUp func(w world, c client, release func())) func(world) {
		return func(w world) {
			g := w.NewSession()
			taken, release := w.stall()
			c := w.connect(g)
			check(c.write(letter("Please pay.")))
			<-taken
			giveUp(w, c, release)
			w.expect(w.send(g, letter("Please pay.")), replayed)
			w.delivered(1)
		}
	}
	each(t, map[string]func(world){
		"the guest closed": losing(func(_ world, c client, release func()) {
			check(c.Close())
			release()
		}),
		"the guest said QUIT, and took the reply for QUIT's": losing(func(w world, c client, release func()) {
			check(c.Text.PrintfLine("QUIT"))
			release()
			w.expect(c.reply(), sent)
			w.expect(c.reply(), "reset")
		}),
		"the guest closed with the reply unread": losing(func(w world, c client, release func()) {
			// On a slow machine, the reply could otherwise lie there until it counted as seen.
			closed := make(chan struct{})
			defer close(closed)
			defer failpoint.Set(func(ctx context.Context, name string) {
				if name == gateway.PointAnswered && gatewaytest.HostOf(ctx) == w.Host {
					<-closed
				}
			})()
			release()
			awaitBytes(c.conn)
			check(c.conn.Close())
		}),
		"the checkpoint was taken while it waited": func(w world) {
			g := w.NewSession()
			taken, release := w.stall()
			c := w.connect(g)
			check(c.write(letter("Please pay.")))
			<-taken
			waiting := g.Checkpoint()
			release()
			w.expect(c.reply(), sent)
			check(c.Quit())
			w.expect(w.send(g.Restore(waiting), letter("Please pay.")), replayed)
		},
	})
}
