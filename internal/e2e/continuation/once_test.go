package continuation

import (
	"bufio"
	"fmt"
	"net"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// migrate has an effect that the gateway cannot read. If a copy of the command
// ran on after a restore, its connection would be reset and it would have another.
const migrate = `cairn-guest once migration -- sh -c '
	echo begun
	until (echo migrate; until [ -e /answered ]; do sleep 0.2; done) | nc db.example.com 5432 | { read -r row; touch /answered; [ "$row" ] && echo "$row"; }
	do rm /answered; done
	exit 3'; echo "exit $?"`

// database makes upstream a service that is reached through a tunnel.
func (w *world) database() {
	address := w.serveTCP(func(conn net.Conn) {
		if _, err := bufio.NewReader(conn).ReadString('\n'); err == nil {
			fmt.Fprintln(conn, "row", w.act())
		}
	})
	w.allow(func(r *api.EgressRule) {
		*r = api.EgressRule{Host: dbHost, Ports: []int{5432}, Mode: api.ModeTunnel, ConnectTo: address}
	})
}

func TestForkInTheMiddleOfOnceGetsTheSourcesResult(t *testing.T) {
	w := newWorld(t)
	w.database()
	s, release := w.session(), w.stall()
	command := w.start(s, migrate)
	w.await(1)
	middle := w.checkpoint(s)
	copies := []*api.Session{s, w.fork(middle, api.LedgerShared), w.fork(middle, api.LedgerIndependent)}
	release()
	for _, s := range copies {
		w.expectEnd(s, command, "begun", "row 1", "exit 3")
	}
	w.restore(s, middle)
	w.expectEnd(s, command, "begun", "row 1", "exit 3")
	w.had(1)
}

func TestOnceCutShortByARollbackIsInDoubtUntilResolved(t *testing.T) {
	w := newWorld(t)
	w.database()
	s, release := w.session(), w.stall()
	command := w.start(s, migrate)
	w.await(1)
	w.restore(s, w.checkpoint(s))
	release()
	w.mentions(w.finish(s, command), w.awaitAction(api.ActionInDoubt), "exit 125")
	w.happened("checked by hand\n")
	w.expect(s, migrate, "checked by hand", "exit 0")
	w.had(1)
}
