package gateway_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/smtp"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// heard is a reply, in any protocol.
type heard struct {
	// verdict is one of those below, or the code of another refusal.
	verdict string
	// actions has the one that answered, or those that a refusal names.
	actions []string
	text    string
}

const (
	wasSent     = gate.VerdictSent
	wasReplayed = gate.VerdictReplayed
	wasHeld     = string(api.RefusedHeld)
	wasDoubted  = string(api.RefusedInDoubt)
	wasDeclined = "declined"
	wasCut      = "cut"
)

func heardRefusal(refusal *api.Refusal) heard {
	got := heard{verdict: string(refusal.Code)}
	for _, action := range refusal.Actions {
		got.actions = append(got.actions, action.ID)
	}
	return got
}

// write sends a request or an email, on a connection of its own.
func (s *storm) write(a *agent, try *attempt) heard {
	address, secure := keyedHost+":80", try.via == overSMTP && s.oneIn(a.rng, 16)
	switch {
	case secure:
		address = relayHost + ":465"
	case try.via == overSMTP:
		address = relayHost + ":25"
	case try.lane != "":
		address = payHost + ":80"
	}
	conn, err := a.Dial(context.Background(), "tcp", address)
	if err != nil {
		return heard{verdict: wasCut}
	}
	try.fate = s.drawFate(a.rng)
	s.note("%s tries %s with fate %d", a.Session.ExecutionID, try.intent, try.fate)
	s.arrange(a, try, conn)
	if try.fate == fateUnread {
		dropped := make(chan struct{})
		s.dropping.Store(dropped, nil)
		defer close(dropped)
		defer s.dropping.Delete(dropped)
	}
	defer func() { _ = conn.Close() }()

	var listen func() heard
	switch n := s.register(try); {
	case secure:
		config := a.TLS.Clone()
		config.ServerName = relayHost
		listen = sendMail(tls.Client(conn, config), n, try.intent, a.rng.IntN(2) == 0)
	case try.via == overSMTP:
		listen = sendMail(conn, n, try.intent, a.rng.IntN(2) == 0)
	default:
		listen = sendRequest(conn, address, n, try.intent)
	}
	if try.fate == fateUnread {
		n, _ := conn.Read(make([]byte, 1))
		s.tally.add(try.via.event("unread reply"), n)
		return heard{verdict: wasCut}
	}
	got := listen()
	s.note("%s hears %s %v", a.Session.ExecutionID, got.verdict, got.actions)
	s.tally.add(try.via.event(got.verdict), 1)
	if (got.verdict == wasSent || got.verdict == wasReplayed) && !strings.HasSuffix(got.text, "done "+try.intent) {
		s.t.Errorf("wrong answer: %s got %q", try.intent, got.text)
	}
	return got
}

// arrange sets what is to happen between an attempt's effect and its answer.
func (s *storm) arrange(a *agent, try *attempt, conn net.Conn) {
	switch g, knows := a.guest, a.knows; try.fate {
	case fateAbandoned:
		try.during = func() { _ = conn.Close(); s.tally.add(try.via.event("dropped reply"), 1) }
	case fateCaptured:
		try.during = func() {
			// A statement would keep the capture waiting, so converse has settled all else beforehand.
			if try.via != overTunnel {
				s.settle(g)
			}
			if s.capture(g, knows) {
				s.tally.add(try.via.event("capture in mid-write"), 1)
			}
		}
	}
}

func sendRequest(conn net.Conn, host string, n int, intent string) (listen func() heard) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","method":%q}`, intent)
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\nX-Request-Id: %d\r\nContent-Length: %d\r\n\r\n%s", host, n, len(body), body)
	return func() heard {
		switch r := readReply(conn); {
		case r.err != nil:
			return heard{verdict: wasCut}
		case r.header.Get("Cairn-Refusal") != "":
			return heardRefusal(r.refusal())
		case r.status != http.StatusOK:
			return heard{verdict: wasDeclined}
		case r.String() == replayed:
			return heard{wasReplayed, r.header.Values(api.HeaderAction), r.body}
		default:
			return heard{wasSent, r.header.Values(api.HeaderAction), r.body}
		}
	}
}

var (
	verdictInReply = regexp.MustCompile(`^(?:Cairn-Action: \S+ (\w+)|([a-z_]+):)`)
	actionsInReply = regexp.MustCompile(`act_\w+`)
)

// sendMail goes as far as the final dot. The recipient has the intent, since an action
// names that, and the Message-ID has the attempt's number, since no fingerprint does.
func sendMail(conn net.Conn, n int, intent string, saysGoodbye bool) (listen func() heard) {
	c, err := smtp.NewClient(conn, relayHost)
	if err == nil {
		err = c.Mail("agent" + mailDomain)
	}
	if err == nil {
		err = c.Rcpt(intent + mailDomain)
	}
	if err == nil {
		_, err = c.Data() // its writer would drop the reply to the message
	}
	if err == nil {
		_, err = fmt.Fprintf(conn, "Message-ID: <%d@guest>\r\nSubject: %s\r\n\r\nPlease pay.\r\n.\r\n", n, intent)
	}
	if err != nil {
		_ = conn.Close() // no reply is due
		return func() heard { return heard{verdict: wasCut} }
	}
	return func() heard {
		// net/smtp's Text still has a writer open, which would add a second dot.
		text := textproto.NewConn(conn)
		_, said, err := text.ReadResponse(0)
		if err != nil {
			return heard{verdict: wasCut}
		}
		if saysGoodbye && text.PrintfLine("QUIT") == nil {
			_, _, _ = text.ReadResponse(0) // the message is sent, whatever comes of this
		}
		found := verdictInReply.FindStringSubmatch(said)
		if found == nil {
			return heard{verdict: wasDeclined}
		}
		return heard{found[1] + found[2], actionsInReply.FindAllString(said, -1), said}
	}
}

// converse sends up to three statements, each like the one given, through a guarded
// tunnel. It returns what came of the last.
func (s *storm) converse(a *agent, like attempt) (got heard) {
	planned := make([]fate, 1+a.rng.IntN(3))
	for i := range planned {
		planned[i] = s.drawFate(a.rng)
	}
	if slices.Contains(planned, fateCaptured) {
		s.settle(a.guest)
		a.Port.Thaw()
	}
	like.via, like.guest, like.since = overTunnel, a.guest, s.effectsOn(like.lane)
	refusedBefore := a.Port.LastRefusal()
	conn, err := a.Dial(context.Background(), "tcp", sqlAddress)
	if err != nil {
		return heard{verdict: wasCut}
	}
	defer func() { _ = conn.Close() }()
	answers := bufio.NewReader(conn)
	for i, fate := range planned {
		try := like
		try.intent, try.knew, try.fate, try.last = fmt.Sprint("statement-", a.rng.Uint64()), a.knows, fate, i == len(planned)-1
		s.arrange(a, &try, conn)
		fmt.Fprintln(conn, s.register(&try))
		_, err := answers.ReadString('\n')
		a.knows = s.conclude(&try, err == nil)
		s.note("%s has tried %s with fate %d, under action %q: error %v", a.Session.ExecutionID, try.intent, fate, try.action, err)
		if err != nil {
			got = heard{verdict: wasCut}
			if refusal := a.Port.LastRefusal(); refusal != refusedBefore {
				got = heardRefusal(refusal)
			}
			s.tally.add(overTunnel.event(got.verdict), 1)
			return got
		}
		s.tally.add(overTunnel.event(wasSent), 1)
	}
	_, _ = io.Copy(io.Discard, answers) // the server hangs up
	return heard{verdict: wasSent}
}
