package email

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

const (
	// idleTimeout is the least that RFC 5321 lets a server wait for a command.
	idleTimeout      = 5 * time.Minute
	handshakeTimeout = 30 * time.Second
	closeTimeout     = time.Second
	// maxCommandBytes has room for a login with a token.
	maxCommandBytes = 16 << 10
)

var helloName = regexp.MustCompile(`^[!-~]{1,255}$`)

// StartsWithTLS reports whether a port's clients shake hands before they are greeted.
// Amazon SES and others have 2465 as a second port for that.
func StartsWithTLS(port uint16) bool { return port == 465 || port == 2465 }

// Conn is a guest's connection.
type Conn struct {
	net.Conn
	Raw *delivery.Conn
	// Name and Port are where the guest means to go, as far as is known.
	Name string
	Port uint16
	// ImplicitTLS is true if the guest has begun with a handshake.
	ImplicitTLS bool
	// StartTLS shakes hands, and returns the connection with its TLS taken off.
	StartTLS func() (net.Conn, error)
}

// session is the server's side of one connection.
type session struct {
	gate   *gate.Gate
	conn   Conn
	in     *bufio.Reader
	secure bool
	use    *gate.Use
	// hello is the name that the guest gave for itself, and login its own login.
	hello string
	login *login
	// envelope is nil outside a transaction.
	envelope *envelope
	// turn is the latest message's.
	turn *delivery.Turn
	over bool
	// treated is how the rule classified treats every message.
	classified *policy.Rule
	treated    policy.Treatment
}

// Serve returns when the connection is over. The caller closes it.
func Serve(g *gate.Gate, conn Conn) {
	s := &session{gate: g, conn: conn, in: bufio.NewReaderSize(conn.Conn, maxCommandBytes)}
	defer s.end()
	if conn.ImplicitTLS {
		s.handshake()
	}
	if s.over {
		return
	}
	grant, refusal := s.underLatest(s.checkHost)
	if refusal != nil {
		s.refuse(refusal)
		return
	}
	// Every other change is met by the next message, with a refusal that explains it.
	s.use = &gate.Use{
		Allowed: func(next *gate.Grant) bool { return s.ruleIn(next) != nil },
		Cut:     func() { delivery.Abort(conn.Raw.TCP) },
	}
	defer g.Track(grant, s.use)()
	s.say(reply{220, s.conn.Name + " ESMTP Cairn"})
	for !s.over && g.Limits.Requesting.Wait(g.Ctx) == nil {
		line, ok := s.readLine()
		if ok {
			s.obey(line)
		}
	}
}

// ruleIn returns the rule for the connection, or nil. It may be called at any time.
func (s *session) ruleIn(g *gate.Grant) *policy.Rule {
	rule := g.Policy.MatchMail(s.conn.Name, s.conn.Port)
	if rule != nil && guestdns.NameUnknown(s.conn.Name, rule.Host) {
		return nil
	}
	return rule
}

func (s *session) obey(line string) {
	verb, argument, _ := strings.Cut(line, " ")
	verb, argument = strings.ToUpper(verb), strings.TrimSpace(argument)
	switch verb {
	case "EHLO", "HELO":
		s.greet(argument, verb == "EHLO")
	case "STARTTLS":
		s.startTLS()
	case "AUTH":
		s.logIn(argument)
	case "MAIL":
		s.mail(argument)
	case "RCPT":
		s.recipient(argument)
	case "DATA":
		s.data()
	case "RSET":
		s.envelope = nil
		s.say(accepted)
	case "NOOP":
		s.say(accepted)
	case "VRFY":
		s.say(reply{252, "Only the mail server can tell, when a message is sent"})
	case "QUIT":
		s.say(reply{221, "Bye"})
		s.over = true
	default:
		s.say(reply{502, "Cairn's gateway does not have that command"})
	}
}

func (s *session) greet(argument string, extended bool) {
	name, _, _ := strings.Cut(argument, " ")
	if !helloName.MatchString(name) {
		s.say(reply{501, "Give your host's name, as in EHLO client.example.com"})
		return
	}
	s.hello, s.envelope = name, nil
	lines := []string{s.conn.Name}
	if extended && !s.secure {
		lines = append(lines, "STARTTLS")
	}
	if extended {
		lines = append(lines, "8BITMIME", "SMTPUTF8", fmt.Sprint("SIZE ", gate.MaxRequestBytes), "AUTH "+mechanisms)
	}
	s.say(reply{250, strings.Join(lines, "\n")})
}

func (s *session) startTLS() {
	if s.secure {
		s.say(reply{503, "TLS has already started"})
		return
	}
	s.say(reply{220, "Ready to start TLS"})
	s.handshake()
}

// handshake forgets all that was said without TLS, even what has not been read yet.
func (s *session) handshake() {
	_ = s.conn.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, err := s.conn.StartTLS()
	if err != nil {
		s.over = true
		return
	}
	s.conn.Conn, s.secure, s.hello, s.login, s.envelope = conn, true, "", nil, nil
	s.in.Reset(conn)
}

// readLine ends the session if it fails.
func (s *session) readLine() (line string, ok bool) {
	_ = s.conn.SetReadDeadline(time.Now().Add(idleTimeout))
	data, err := s.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		s.say(reply{500, fmt.Sprintf("A command may have at most %d KiB", maxCommandBytes>>10)})
	}
	s.over = s.over || err != nil
	return strings.TrimRight(string(data), "\r\n"), err == nil
}

func (s *session) say(r reply) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(delivery.StallTimeout))
	if _, err := s.conn.Write(r.bytes()); err != nil {
		s.over = true
	}
}

// end lets the guest close first. To close with its bytes unread would reset the
// connection, and could take the last reply with it.
func (s *session) end() {
	_ = s.conn.SetDeadline(time.Now().Add(closeTimeout))
	if secure, ok := s.conn.Conn.(interface{ CloseWrite() error }); ok && s.secure {
		_ = secure.CloseWrite()
	}
	_ = s.conn.Raw.TCP.CloseWrite()
	_, _ = io.Copy(io.Discard, s.conn.Raw.TCP)
	if s.turn != nil {
		s.turn.Release()
	}
}
