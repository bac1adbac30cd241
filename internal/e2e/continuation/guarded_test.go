package continuation

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const (
	dbHost = "db.example.com"
	ncToDB = "nc " + dbHost + " 5432"
	insert = "echo insert | " + ncToDB + " | grep row"
)

func TestGuardedConnectionHoldsOnlyAForkFromBeforeIt(t *testing.T) {
	w := newWorld(t)
	w.guardedDatabase()
	w.holdsOnlyTheUnaware(w.session(), insert)
}

func TestSuspensionHoldsOnlyAGuestThatAwaitsItsDatabase(t *testing.T) {
	w := newWorld(t)
	w.guardedDatabase()
	s := w.session()
	w.keepOpen(s, "insert", ncToDB)
	w.suspendAndResume(s)
	w.expect(s, insert, "row 2")

	release := w.stall()
	w.start(s, insert)
	w.await(3)
	w.suspendAndResume(s)
	release()
	w.waive(s, w.expectReset(s, insert))
	w.expect(s, insert, "row 4")
}

// guardedDatabase makes upstream a service that answers each line, until the guest hangs up.
func (w *world) guardedDatabase() {
	w.guard(5432, w.serveTCP(func(conn net.Conn) {
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			fmt.Fprintln(conn, "row", w.act())
		}
	}))
}

func (w *world) guard(port int, address string) {
	w.allow(func(r *api.EgressRule) {
		*r = api.EgressRule{Host: dbHost, Ports: []int{port}, Mode: api.ModeGuarded, ConnectTo: address}
	})
}

// holdsOnlyTheUnaware tries a script that adds a row, and prints the server's count as "row N".
func (w *world) holdsOnlyTheUnaware(s *api.Session, write string) {
	w.t.Helper()
	before := w.checkpoint(s)
	w.expect(s, write, "row 1")
	first := w.awaitAction(api.ActionDone)
	early := w.fork(before, api.LedgerShared)
	w.same("the action that holds the fork", w.expectReset(early, write), first)

	w.pauseWhileIdle(s)
	w.expect(s, write, "row 2")
	w.expect(w.fork(w.checkpoint(s), api.LedgerShared), write, "row 3")

	w.cairn("", "ledger", "waive", "--all", "--session", early.Name)
	w.expect(early, write, "row 4")
}

// expectReset runs a script whose connection is held, and returns the action that the guest is told of.
func (w *world) expectReset(s *api.Session, script string) (id string) {
	w.t.Helper()
	if out, code := w.h.Try(w.t, s, script); code == 0 {
		w.t.Fatalf("%s was not held, and gave:\n%s", script, out)
	}
	var told api.RefusedConnections
	out := w.h.Sh(w.t, s, "wget -qO- http://cairn.internal/v1/refusals")
	if err := json.Unmarshal([]byte(out), &told); err != nil || len(told.Refusals) == 0 {
		w.t.Fatalf("the guest is told of no refusal (%v): %s", err, out)
	}
	why := told.Refusals[0].Error
	if why.Code != api.RefusedHeld || len(why.Actions) != 1 {
		w.t.Fatalf("the guest is told %s, want a hold by one action", out)
	}
	id = why.Actions[0].ID
	w.mentions(why.Message, id, dbHost)
	w.mentions(w.cairn("", "logs", s.Name, "--egress"), string(api.RefusedHeld), id)
	w.mentions(w.cairn("", "ledger", "holds", s.Name), id, "tcp://"+dbHost)
	return id
}

func (w *world) waive(s *api.Session, id string) {
	w.t.Helper()
	testhost.Must(w.h.Client.Waive(w.t.Context(), s.ID, api.WaiverCreate{ActionID: id}))(w.t)
}

// keepOpen has a client add the first row, and leaves it connected.
func (w *world) keepOpen(s *api.Session, statement, client string) {
	w.t.Helper()
	w.start(s, fmt.Sprintf(`(echo "%s"; sleep 9999) | %s >/answer 2>&1`, statement, client))
	w.expect(s, "until [ -s /answer ]; do sleep 0.2; done; cat /answer", "row 1")
}

func (w *world) suspendAndResume(s *api.Session) {
	w.t.Helper()
	w.h.Desire(w.t, s, api.DesiredSuspended)
	w.h.Desire(w.t, s, api.DesiredActive)
}

// pauseWhileIdle returns once the session has paused by itself. The next command wakes it.
func (w *world) pauseWhileIdle(s *api.Session) {
	w.t.Helper()
	limit := func(timeout api.Duration) {
		testhost.Must(w.h.Client.Sessions.Update(w.t.Context(), s.ID, api.SessionUpdate{IdleTimeout: &timeout}))(w.t)
	}
	limit("1s")
	testhost.Eventually(w.t, "the session is idle", func() bool {
		return testhost.Must(w.h.Client.Sessions.Get(w.t.Context(), s.ID))(w.t).State == api.SessionIdle
	})
	limit("")
}
