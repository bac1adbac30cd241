// Package mailbox is a toy mail server. It keeps every message from a sender who
// has logged in, and passes none on, so its list shows how many really arrived.
package mailbox

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/mail"
	"sync"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// The only login, which main.tf gives to Cairn.
const (
	username = "agent"
	password = "not-a-real-password"
)

// Message is one email.
type Message struct {
	ID      string   `json:"id"`
	To      []string `json:"to"`
	Subject string   `json:"subject"`
}

// Mailbox takes messages by SMTP, and lists them by HTTP.
type Mailbox struct {
	SMTP *smtp.Server

	mu       sync.Mutex
	messages []Message
}

// New returns a mailbox with no messages.
func New() *Mailbox {
	m := &Mailbox{messages: []Message{}}
	m.SMTP = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{box: m}, nil }))
	m.SMTP.AllowInsecureAuth, m.SMTP.MaxMessageBytes, m.SMTP.MaxRecipients, m.SMTP.ReadTimeout = true, 1<<20, 10, time.Minute
	return m
}

// Messages returns all that have arrived.
func (m *Mailbox) Messages() []Message {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.messages
}

func (m *Mailbox) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(m.Messages()) // the caller has gone
}

type session struct {
	box      *Mailbox
	loggedIn bool
	to       []string
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, name, secret string) error {
		s.loggedIn = name == username && secret == password
		if !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	parsed, err := mail.ReadMessage(r)
	if err == nil {
		_, err = io.Copy(io.Discard, parsed.Body) // a message has not arrived until its final dot has
	}
	if err != nil {
		return err
	}
	message := Message{ID: "msg_" + rand.Text()[:8], To: s.to, Subject: parsed.Header.Get("Subject")}
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	s.box.messages = append(s.box.messages, message)
	// go-smtp has no other way to word a success.
	return &smtp.SMTPError{Code: 250, Message: "Queued as " + message.ID}
}

func (s *session) Reset()      { s.to = nil }
func (*session) Logout() error { return nil }
