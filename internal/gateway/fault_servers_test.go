package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/emersion/go-smtp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

const (
	keyedHost  = "keyed.example.com"
	relayHost  = "relay.example.com"
	mailDomain = "@example.org"
	// The mail server gives mailDoubted after it has taken a message, and mailDeclined instead.
	mailDoubted, mailDeclined = 451, 452
)

func (s *storm) startServers() {
	s.Allow(
		api.EgressRule{Host: keyedHost, Routes: []api.Route{{Path: "/", Key: []string{"body.method"}}}},
		api.EgressRule{Host: payHost, Lane: s.sharedLane},
		api.EgressRule{Host: relayHost, Lane: s.sharedLane, Protocol: api.ProtocolSMTP, DoubtStatuses: []int{mailDoubted}},
		api.EgressRule{Host: sqlHost, Lane: s.sharedLane, Ports: guardedSQL.Ports, Mode: api.ModeGuarded},
	)
	s.Upstream.Handle(s.serveRequest)
	s.NewMailServer().Behave(gatewaytest.MailManner{Deliver: s.serveMessage})

	var serving sync.WaitGroup
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s.Upstream.Listen(uint16(guardedSQL.Ports[0]), l)
	serving.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			serving.Go(func() { s.serveStatements(conn) })
		}
	})
	s.stopSQL = func() { _ = l.Close(); serving.Wait() }
	s.t.Cleanup(s.stopSQL)
}

// arrive does all that comes before upstream's answer to an attempt.
func (s *storm) arrive(n int) *attempt {
	try := s.act(n)
	if try.again {
		s.tally.add(try.via.event("deliberate repeat"), 1)
	}
	if try.during != nil {
		try.during()
	}
	return try
}

func (s *storm) serveRequest(out http.ResponseWriter, r *http.Request) {
	n := must(strconv.Atoi(r.Header.Get("X-Request-Id")))
	try := s.arrive(n)
	switch {
	case try.declined():
		out.WriteHeader(http.StatusTooManyRequests)
	case try.fate == fateHungUp:
		panic(http.ErrAbortHandler)
	case try.fate == fateDoubted:
		out.WriteHeader([]int{http.StatusInternalServerError, http.StatusRequestTimeout}[n%2])
	}
	_, _ = io.WriteString(out, "done "+try.intent)
}

func (s *storm) serveMessage(conn net.Conn, message gatewaytest.Message) error {
	var n int
	must(fmt.Sscanf(message.Data, "Message-ID: <%d@", &n))
	try := s.arrive(n)
	said := &smtp.SMTPError{Code: 250, Message: "done " + try.intent}
	switch {
	case try.declined():
		said.Code = mailDeclined
	case try.fate == fateHungUp:
		return conn.Close()
	case try.fate == fateDoubted:
		said.Code = mailDoubted
	}
	return said
}

func (s *storm) serveStatements(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		try := s.arrive(must(strconv.Atoi(lines.Text())))
		s.reach(try.guest.Host, pointRan)
		if try.fate == fateHungUp {
			return
		}
		fmt.Fprintln(conn, "done")
		if try.last {
			return
		}
	}
}
