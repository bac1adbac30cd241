package continuation

import (
	"crypto/rand"
	"crypto/tls"
	"io"
	"log"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const (
	smtpHost = "smtp.example.com"
	mailUser = "agent@example.com"

	mailSent     = `Cairn-Action: \S+ sent`
	mailReplayed = `Cairn-Action: \S+ replayed`
	mailHeld     = `554.*unseen_actions`
	mailInDoubt  = `554.*in_doubt`
)

func TestEmailIsSentOnceAcrossARollbackAndForks(t *testing.T) {
	t.Parallel()
	w, password := worldOn(t, testhost.Shared(t), smtpHost), rand.Text()
	server := mailServer{address: w.serveMail(password), password: password, taken: w.effects.Load}
	w.allowMail(server)
	w.mailsOnce(w.session(), server, "agent mail "+smtpHost+":587")
}

// mailServer takes messages only from mailUser.
type mailServer struct {
	address, password string
	taken             func() int64
}

// allowMail lets guests reach a server. Its reply to the second message that it takes is lost.
func (w *world) allowMail(server mailServer) {
	w.t.Helper()
	relay := w.serveTCP(func(gateway net.Conn) {
		second := server.taken() == 1
		far, err := net.Dial("tcp", server.address)
		if err != nil {
			w.t.Error(err)
			return
		}
		go func() {
			defer far.Close()
			_, _ = io.Copy(far, gateway)
		}()
		for reply := make([]byte, 4096); ; {
			n, err := far.Read(reply)
			if err != nil || second && server.taken() > 1 {
				return
			}
			_, _ = gateway.Write(reply[:n]) // the copy ends if the gateway has gone
		}
	})
	w.allow(func(r *api.EgressRule) {
		r.Protocol, r.ConnectTo, r.Recipients = api.ProtocolSMTP, relay, []string{"*@example.org"}
		r.Credential = &api.Credential{SecretID: w.secret(server.password), Username: mailUser, Env: "SMTP_PASSWORD"}
	})
}

// mailsOnce tries a client: a command that sends its argument, prints the reply, and
// fails if that is a refusal.
func (w *world) mailsOnce(s *api.Session, server mailServer, client string) {
	w.t.Helper()
	send := func(s *api.Session, text, reply string, taken int64) {
		w.t.Helper()
		out, code := w.h.Try(w.t, s, client+" '"+text+"'")
		if refused := strings.HasPrefix(reply, "554"); refused != (code != 0) || !regexp.MustCompile(reply).MatchString(out) {
			w.t.Fatalf("sending %q gave exit code %d and:\n%s\nwant the reply %s", text, code, out, reply)
		}
		w.lacks(out, server.password)
		if got := server.taken(); got != taken {
			w.t.Fatalf("after %q the server has %d messages, want %d", text, got, taken)
		}
	}
	w.expect(s, `echo "$SMTP_PASSWORD"`, "cairn-placeholder")
	w.lacks(w.h.Sh(w.t, s, "env"), server.password)
	before := w.checkpoint(s)
	send(s, "Please pay.", mailSent, 1)

	w.restore(s, before)
	send(s, "Kindly pay.", mailHeld, 1)
	send(s, "Please pay.", mailReplayed, 1)
	for range 3 {
		send(w.fork(before, api.LedgerShared), "Please pay.", mailReplayed, 1)
	}

	unaware := w.checkpoint(s)
	send(s, "Thank you.", mailInDoubt, 2)
	send(s, "Thank you.", mailInDoubt, 2)
	w.restore(s, unaware)
	send(s, "Thank you.", mailInDoubt, 2)
}

// serveMail makes upstream a mail server with STARTTLS, and returns its address.
func (u *upstream) serveMail(password string) string {
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &mailSession{upstream: u, password: password}, nil
	}))
	server.TLSConfig, server.ErrorLog = &tls.Config{Certificates: []tls.Certificate{u.cert}}, log.New(io.Discard, "", 0)
	listener := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(u.t)
	go func() { _ = server.Serve(listener) }()
	u.t.Cleanup(func() { _, _ = listener.Close(), server.Close() })
	return listener.Addr().String()
}

type mailSession struct {
	upstream *upstream
	password string
	loggedIn bool
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if username != mailUser || password != s.password {
			return smtp.ErrAuthFailed
		}
		s.loggedIn = true
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

// Data echoes the password, as a careless server might.
func (s *mailSession) Data(message io.Reader) error {
	if _, err := io.Copy(io.Discard, message); err != nil {
		return err
	}
	s.upstream.act()
	return &smtp.SMTPError{Code: 250, Message: "queued with " + s.password}
}

func (*mailSession) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }
