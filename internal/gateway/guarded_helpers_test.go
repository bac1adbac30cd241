package gateway_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	sqlHost    = "db.example.com"
	sqlAddress = sqlHost + ":5432"
)

var guardedSQL = api.EgressRule{Host: sqlHost, Ports: []int{5432}, Mode: api.ModeGuarded}

// sqlServer greets, and then answers each line with "ok". It answers SLOW only after
// release, never finishes answering ROWS, and hangs up at QUIT with no answer, as Postgres does.
type sqlServer struct {
	world
	release func()

	mu  sync.Mutex
	ran []string
}

// withSQL gives each case a server, which guardedSQL allows.
func withSQL(cases map[string]func(*sqlServer)) map[string]func(world) {
	wrapped := map[string]func(world){}
	for name, run := range cases {
		wrapped[name] = func(w world) {
			released := make(chan struct{})
			db := &sqlServer{world: w, release: sync.OnceFunc(func() { close(released) })}
			defer db.release()
			l := must(net.Listen("tcp", "127.0.0.1:0"))
			defer l.Close()
			w.Upstream.Listen(5432, l)
			w.Allow(guardedSQL)
			go func() {
				for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
					go db.serve(conn, released)
				}
			}()
			run(db)
		}
	}
	return wrapped
}

func (db *sqlServer) serve(conn net.Conn, released <-chan struct{}) {
	defer conn.Close()
	fmt.Fprintln(conn, "hello")
	for lines := bufio.NewScanner(conn); lines.Scan() && lines.Text() != "QUIT"; {
		db.mu.Lock()
		db.ran = append(db.ran, lines.Text())
		db.mu.Unlock()
		if lines.Text() == "SLOW" {
			<-released
		}
		_, err := fmt.Fprintln(conn, "ok")
		for lines.Text() == "ROWS" && err == nil {
			time.Sleep(20 * time.Millisecond)
			_, err = fmt.Fprintln(conn, "row")
		}
	}
}

func (db *sqlServer) statements() string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return strings.Join(db.ran, " ")
}

type sqlClient struct {
	*net.TCPConn
	lines *bufio.Reader
}

// dial returns nil if the connection is reset.
func (db *sqlServer) dial(g *guest) *sqlClient {
	conn, err := g.Dial(db.t.Context(), "tcp", sqlAddress)
	if err != nil {
		return nil
	}
	db.t.Cleanup(func() { _ = conn.Close() })
	check(conn.SetDeadline(time.Now().Add(2 * time.Minute)))
	c := &sqlClient{conn.(*net.TCPConn), bufio.NewReader(conn)}
	if c.next() != "hello" {
		return nil
	}
	return c
}

func (c *sqlClient) next() string {
	line, err := c.lines.ReadString('\n')
	if err != nil {
		return "reset"
	}
	return strings.TrimSpace(line)
}

func (c *sqlClient) try(statement string) string {
	fmt.Fprintln(c, statement)
	return c.next()
}

// longestSilence reads until the connection ends.
func (c *sqlClient) longestSilence(since time.Time) (longest time.Duration) {
	for line := ""; line != "reset"; {
		line = c.next()
		now := time.Now()
		longest, since = max(longest, now.Sub(since)), now
	}
	return longest
}

// open connects, and runs statements.
func (db *sqlServer) open(g *guest, statements ...string) *sqlClient {
	db.t.Helper()
	c := db.dial(g)
	if c == nil {
		db.t.Fatalf("could not connect: %v", refusedConnections(g)[0].Error)
	}
	for _, statement := range statements {
		db.equal(statement, c.try(statement), "ok")
	}
	return c
}

// run is open with a clean close.
func (db *sqlServer) run(g *guest, statements ...string) {
	db.t.Helper()
	c := db.open(g, statements...)
	fmt.Fprintln(c, "QUIT")
	must(io.ReadAll(c.lines))
	check(c.Close())
}

// begin returns once upstream is running a statement that it has not answered.
func (db *sqlServer) begin(g *guest) *sqlClient {
	db.t.Helper()
	c := db.open(g)
	fmt.Fprintln(c, "SLOW")
	eventually(db.t, "the statement is running", func() bool { return strings.HasSuffix(db.statements(), "SLOW") })
	return c
}

// refuses checks that a guest is reset before upstream is dialled, and can learn why.
func (db *sqlServer) refuses(g *guest, want api.RefusalCode) api.Refusal {
	db.t.Helper()
	dialled := len(db.Upstream.Dialed())
	if db.dial(g) != nil {
		db.t.Fatalf("the guest connected, and should have got %s", want)
	}
	db.equal("connections upstream", len(db.Upstream.Dialed()), dialled)
	refusal := refusedConnections(g)[0].Error
	db.equal("refusal", refusal.Code, want)
	return *refusal
}

func refusedConnections(g *guest) []api.RefusedConnection {
	var list api.RefusedConnections
	check(json.Unmarshal([]byte(get(g, "http://"+api.GuestAPIHost+"/v1/refusals").body), &list))
	return list.Refusals
}

// hastyCheckpoint is a capture that has given up waiting for the guest to settle.
func (w world) hastyCheckpoint(g *guest) catalog.Marks {
	g.Port.Freeze()
	defer g.Port.Thaw()
	return must(g.Port.Marks(w.t.Context()))
}

// awaitIdle waits until a guest has no request or tunnel open.
func (w world) awaitIdle(g *guest) {
	w.t.Helper()
	eventually(w.t, "the guest is idle", func() bool { return time.Now().After(g.Port.LastActive()) })
}

// allDone checks how many actions there are, and that none needs an operator.
func (w world) allDone(want int) {
	w.t.Helper()
	actions := w.Actions()
	w.equal("actions", len(actions), want)
	for _, action := range actions {
		w.equal("state", action.State, api.ActionDone)
	}
}

// verdictsOf returns a guest's egress log, with the action of each entry.
func (w world) verdictsOf(g *guest) string {
	var verdicts []string
	for _, e := range must(g.Host.Gateway.EgressLog(g.Session.ID, "")).Items {
		verdicts = append(verdicts, strings.TrimSpace(e.Verdict+" "+e.ActionID))
	}
	return strings.Join(verdicts, ", ")
}
