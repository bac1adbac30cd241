package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

func TestOnlyAGuardedConnectionInMidStatementHoldsItsCopies(t *testing.T) {
	each(t, withSQL(map[string]func(*sqlServer){
		"a session that is paused with an idle connection goes on": func(db *sqlServer) {
			g := db.NewSession()
			db.open(g, "INSERT")
			db.run(g.SuspendAndResume(nil), "SELECT")
			db.allDone(2)
		},
		"a capture in mid-statement holds the fork, and not the source": func(db *sqlServer) {
			g := db.NewSession()
			c := db.begin(g)
			first, second := g.Checkpoint(), db.hastyCheckpoint(g)
			db.refuses(g.Fork(first, api.LedgerShared), api.RefusedHeld)
			db.refuses(g.Fork(second, api.LedgerShared), api.RefusedHeld)
			db.refuses(g.Fork(second, api.LedgerIndependent), api.RefusedHeld)
			db.release()
			db.equal("answer", c.next(), "ok")
			check(c.Close())
			db.open(g)
			db.run(g.Fork(g.Checkpoint(), api.LedgerShared), "SELECT")
		},
		"so does one just after the answer": func(db *sqlServer) {
			g := db.NewSession()
			c := db.open(g)
			var marks catalog.Marks
			eventually(db.t, "a capture comes before an answer counts as seen", func() bool {
				asked := time.Now()
				db.equal("answer", c.try("INSERT"), "ok")
				marks = db.hastyCheckpoint(g)
				return time.Since(asked) < 2*time.Second
			})
			db.refuses(g.Fork(marks, api.LedgerShared), api.RefusedHeld)
		},
		"so does one with the guest's side closed": func(db *sqlServer) {
			g := db.NewSession()
			c := db.begin(g)
			check(c.CloseWrite())
			db.refuses(g.Fork(db.hastyCheckpoint(g), api.LedgerShared), api.RefusedHeld)
			db.release()
			db.equal("answer", c.next(), "ok")
			db.run(g.Fork(g.Checkpoint(), api.LedgerShared), "SELECT")
		},
		"an answer that comes to a suspended session is missed": func(db *sqlServer) {
			g := db.NewSession()
			c := db.begin(g)
			g = g.SuspendAndResume(func() {
				db.release()
				db.equal("answer", c.next(), "ok")
			})
			db.refuses(g, api.RefusedHeld)
			db.allDone(1)
		},
		"a statement made during a capture belongs after it": func(db *sqlServer) {
			g := db.NewSession()
			c := db.open(g, "A")
			g.Port.Settle(db.t.Context())
			g.Port.Freeze()
			fmt.Fprintln(c, "B")
			marks := must(g.Port.Marks(db.t.Context()))
			fork := g.Fork(marks, api.LedgerShared)
			db.open(fork)
			db.equal("statements", db.statements(), "A")
			g.Port.Thaw()
			db.equal("answer", c.next(), "ok")
			db.allDone(2)
			db.equal("holder", db.refuses(fork, api.RefusedHeld).Actions[0].ID, db.Actions()[1].ID)
		},
		"so does one whose claim the capture overtakes": func(db *sqlServer) {
			g := db.NewSession()
			c, claiming, frozen := db.open(g), make(chan struct{}), make(chan struct{})
			db.at(ledger.PointDecided, func() { close(claiming); <-frozen })
			fmt.Fprintln(c, "INSERT")
			<-claiming
			g.Port.Freeze()
			close(frozen)
			marks := must(g.Port.Marks(db.t.Context()))
			db.allDone(0)
			g.Port.Thaw()
			db.equal("answer", c.next(), "ok")
			db.refuses(g.Fork(marks, api.LedgerShared), api.RefusedHeld)
			db.allDone(1)
		},
	}))
}

func TestAGuardedConnectionHoldsAfterARestartOnlyIfAStatementWasCut(t *testing.T) {
	// refuseMarks leaves the claim and the receipts as all that the next host has.
	refuseMarks := func(h *gatewaytest.Host) {
		h.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
			if len(keys) == 1 && strings.Contains(keys[0], "/marks/") {
				return gatewaytest.Refused
			}
			return gatewaytest.Healthy
		})
	}
	each(t, withSQL(map[string]func(*sqlServer){
		"killed after a clean close": func(db *sqlServer) {
			g := db.NewSession()
			refuseMarks(db.Host)
			db.run(g, "A")
			g.Port.Settle(db.t.Context())
			db.run(db.crash(g), "B")
			db.allDone(2)
		},
		"killed with an idle connection": func(db *sqlServer) {
			g := db.NewSession()
			db.open(g, "A")
			g.Port.Settle(db.t.Context())
			db.run(db.crash(g), "B")
		},
		"killed in mid-statement, and again before the marks are stored": func(db *sqlServer) {
			g := db.NewSession()
			db.begin(g)
			g.Host.Kill()
			g.Host.Stop()
			db.Host = db.StartHost(g.Host.ID)
			refuseMarks(db.Host)
			g = db.crash(db.Attach(db.Host, g.Session))
			db.refuses(g, api.RefusedHeld)
			db.allDone(1)
			db.waive(g, api.WaiverCreate{All: true})
			db.run(db.crash(g), "B")
		},
		"killed while etcd is down, after that cut a statement short": func(db *sqlServer) {
			g := db.NewSession()
			c := db.begin(g)
			db.hastyCheckpoint(g)
			get(g, "http://"+api.GuestAPIHost+"/v1/actions") // this stores the marks, in which the action is seen again
			db.Host.Etcd.Down.Store(true)
			db.equal("answer", c.try("MORE"), "reset")
			db.awaitIdle(g)
			db.refuses(db.crash(g), api.RefusedHeld)
		},
		"stopped with an idle connection": func(db *sqlServer) {
			g := db.NewSession()
			db.open(g, "A")
			g.Host.Stop()
			db.run(db.restart(g), "B")
		},
		"a stop waits for an answer": func(db *sqlServer) {
			g, stopped := db.NewSession(), make(chan struct{})
			c := db.begin(g)
			go func() { g.Host.Stop(); close(stopped) }()
			eventually(db.t, "the host is stopping", func() bool { return db.dial(g) == nil })
			db.release()
			db.equal("answer", c.next(), "ok")
			<-stopped
			db.run(db.restart(g), "B")
		},
		"stopped part of the way through an answer": func(db *sqlServer) {
			var g *guest
			// On a busy machine, a pause could make the answer look finished.
			eventually(db.t, "a stop cuts an answer that never paused", func() bool {
				g = db.NewSession()
				asked, silence := time.Now(), make(chan time.Duration)
				c := db.open(g, "ROWS")
				go func() { silence <- c.longestSilence(asked) }()
				g.Host.Stop()
				g = db.restart(g)
				return <-silence < time.Second
			})
			db.refuses(g, api.RefusedHeld)
		},
		"closed in mid-statement": func(db *sqlServer) {
			g := db.NewSession()
			db.begin(g)
			g.Port.Close()
			db.refuses(db.Attach(db.Host, g.NextEpoch()).Open(), api.RefusedHeld)
		},
	}))
}
