package gatewaytest

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"slices"
	"sync"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// MailServer is upstream's mail service, at every name: with STARTTLS on port 587,
// with implicit TLS on 465, and with no TLS on 25.
type MailServer struct {
	mu       sync.Mutex
	manner   MailManner
	messages []Message
}

// MailManner is how a MailServer behaves. With the zero value, it takes everything.
type MailManner struct {
	// Mechanisms are those that it offers. They are PLAIN alone by default.
	Mechanisms []string
	// Login and Recipient may refuse one, with an *smtp.SMTPError.
	Login     func(username, password string) error
	Recipient func(address string) error
	// Data is called after the final dot, and calls take if the message has an effect.
	Data func(conn net.Conn, take func()) error
	// Deliver, if set, is given each message in place of Data and Messages.
	Deliver func(conn net.Conn, message Message) error
}

// Message is one that a MailServer took.
type Message struct {
	From, Data         string
	To                 []string
	Username, Password string
	Secure             bool
}

// NewMailServer starts one, which ends with the test.
func (w *World) NewMailServer() *MailServer {
	m, config := &MailServer{}, &tls.Config{Certificates: w.Upstream.certificates}
	for _, port := range []uint16{25, 465, 587} {
		server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			return &mailSession{server: m, manner: m.manner, conn: conn}, nil
		}))
		server.AllowInsecureAuth, server.MaxLineLength, server.ErrorLog = true, 0, log.New(io.Discard, "", 0)
		l := Must(net.Listen("tcp", "127.0.0.1:0"))
		w.Upstream.Listen(port, l)
		switch port {
		case 465:
			l = tls.NewListener(l, config)
		case 587:
			server.TLSConfig = config
		}
		go func() { _ = server.Serve(l) }()
		w.T.Cleanup(func() { _, _ = l.Close(), server.Close() })
	}
	return m
}

// Behave applies to later connections.
func (m *MailServer) Behave(manner MailManner) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.manner = manner
}

// Messages returns them in order.
func (m *MailServer) Messages() []Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.messages)
}

type mailSession struct {
	server  *MailServer
	manner  MailManner
	conn    *smtp.Conn
	message Message
}

func (s *mailSession) AuthMechanisms() []string {
	if s.manner.Mechanisms == nil {
		return []string{sasl.Plain}
	}
	return s.manner.Mechanisms
}

func (s *mailSession) Auth(mechanism string) (sasl.Server, error) {
	switch {
	case !slices.Contains(s.AuthMechanisms(), mechanism):
		return nil, smtp.ErrAuthUnknownMechanism
	case mechanism == sasl.Plain:
		return sasl.NewPlainServer(func(_, username, password string) error { return s.logIn(username, password) }), nil
	case mechanism == sasl.Login:
		return &loginServer{session: s}, nil
	}
	return tokenServer{s}, nil
}

func (s *mailSession) logIn(username, password string) error {
	s.message.Username, s.message.Password = username, password
	if s.manner.Login == nil {
		return nil
	}
	return s.manner.Login(username, password)
}

// loginServer asks for a name, and then for a password.
type loginServer struct {
	session  *mailSession
	username []byte
}

func (l *loginServer) Next(response []byte) (challenge []byte, done bool, _ error) {
	switch {
	case response == nil:
		return []byte("User Name"), false, nil
	case l.username == nil:
		l.username = response
		return []byte("Password"), false, nil
	}
	return nil, true, l.session.logIn(string(l.username), string(response))
}

// tokenServer takes a whole response as the password.
type tokenServer struct{ session *mailSession }

func (t tokenServer) Next(response []byte) (challenge []byte, done bool, _ error) {
	return nil, true, t.session.logIn("", string(response))
}

func (s *mailSession) Mail(from string, _ *smtp.MailOptions) error {
	s.message.From, s.message.To = from, nil
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if s.manner.Recipient != nil {
		if err := s.manner.Recipient(to); err != nil {
			return err
		}
	}
	s.message.To = append(s.message.To, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	s.message.Data = string(data)
	_, s.message.Secure = s.conn.TLSConnectionState()
	if s.manner.Deliver != nil {
		return s.manner.Deliver(s.conn.Conn(), s.message)
	}
	take := func() {
		s.server.mu.Lock()
		defer s.server.mu.Unlock()
		s.server.messages = append(s.server.messages, s.message)
	}
	if s.manner.Data != nil {
		return s.manner.Data(s.conn.Conn(), take)
	}
	take()
	return nil
}

func (*mailSession) Reset()        {}
func (*mailSession) Logout() error { return nil }
