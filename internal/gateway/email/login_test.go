package email_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/smtp"
	"strings"
	"testing"
	"time"

	gosmtp "github.com/emersion/go-smtp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

// scripted is a login by any mechanism, with or without TLS.
type scripted struct {
	mechanism string
	initial   []byte
	responses []string
}

func (s *scripted) Start(*smtp.ServerInfo) (string, []byte, error) {
	return s.mechanism, s.initial, nil
}

func (s *scripted) Next(_ []byte, more bool) (response []byte, _ error) {
	if more {
		response, s.responses = []byte(s.responses[0]), s.responses[1:]
	}
	return response, nil
}

func refuseLogins(username, password string) error {
	echo := base64.StdEncoding.EncodeToString([]byte("\x00" + username + "\x00" + password))
	return &gosmtp.SMTPError{Code: 535, Message: "Bad password " + password + " in " + echo}
}

func TestTheGatewayLogsInForTheGuest(t *testing.T) {
	placeholder := smtp.PlainAuth("", "anyone", gateway.Placeholder, mailHost)
	loggedIn := func(port int, auth smtp.Auth, offered string) func(world) {
		return func(w world) {
			w.mail.Behave(manner{Mechanisms: []string{offered}})
			credential := w.credential()
			credential.AllowPlaintext = port == 25
			w.allow(api.EgressRule{Credential: credential})
			w.expect(w.sendOn(w.NewSession(), port, auth, letter("Please pay.")), sent)
			got := w.delivered(1)[0]
			w.equal("the login", fmt.Sprintln(got.Username, got.Password, got.Secure), fmt.Sprintln("postie", password, port != 25))
		}
	}
	each(t, map[string]func(world){
		"after STARTTLS":              loggedIn(587, placeholder, "PLAIN"),
		"under implicit TLS":          loggedIn(465, placeholder, "PLAIN"),
		"where plaintext is allowed":  loggedIn(25, nil, "PLAIN"),
		"to a server with only LOGIN": loggedIn(587, nil, "LOGIN"),
		"whatever the guest tries":    loggedIn(587, smtp.CRAMMD5Auth("anyone", "anything"), "PLAIN"),
		"and hides an echo of the password": func(w world) {
			w.allow(api.EgressRule{Credential: w.credential()})
			w.onData(func(net.Conn, func()) error { return &gosmtp.SMTPError{Code: 250, Message: "Thanks, " + password} })
			w.mentions(w.expect(w.send(w.NewSession(), letter("Please pay.")), sent), "Thanks, "+strings.Repeat("*", len(password)))
		},
		"but not without TLS": func(w world) {
			w.allow(api.EgressRule{Credential: w.credential()})
			w.mentions(w.expect(w.sendOn(w.NewSession(), 25, nil, letter("Please pay.")), denied), "STARTTLS")
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		},
		"and says when that fails": func(w world) {
			w.allow(api.EgressRule{Credential: w.credential()})
			w.mail.Behave(manner{Login: refuseLogins})
			got := w.expect(w.send(w.NewSession(), letter("Please pay.")), "554 credential_unavailable")
			_, quoted, _ := strings.Cut(got.text, "Bad password")
			w.equal("the quote, less its asterisks", strings.ReplaceAll(quoted, "*", ""), "  in ")
			w.untouched()
		},
		"and needs no secret for a replay": func(w world) {
			w.allow(api.EgressRule{Credential: w.credential()})
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(w.send(g, letter("Please pay.")), sent)
			w.SetSecret("smtp", password, time.Now().Add(-time.Hour))
			g = g.Restore(before)
			w.expect(w.send(g, letter("Please pay.")), replayed)
			w.expect(w.send(g, letter("Thank you.")), "554 credential_unavailable")
			w.delivered(1)
		},
	})
}

func TestAGuestsOwnLoginIsPassedOn(t *testing.T) {
	const token = "user=me\x01auth=Bearer ya29.token\x01\x01"
	passed := func(auth smtp.Auth, offered, want string) func(world) {
		return func(w world) {
			w.mail.Behave(manner{Mechanisms: []string{offered}})
			w.expect(w.sendOn(w.NewSession(), 587, auth, letter("Please pay.")), sent)
			got := w.delivered(1)[0]
			w.equal("the login", got.Username+":"+got.Password, want)
		}
	}
	own := smtp.PlainAuth("", "me", password, mailHost)
	each(t, map[string]func(world){
		"PLAIN":   passed(own, "PLAIN", "me:"+password),
		"LOGIN":   passed(&scripted{"LOGIN", nil, []string{"me", password}}, "PLAIN", "me:"+password),
		"XOAUTH2": passed(&scripted{"XOAUTH2", []byte(token), nil}, "XOAUTH2", ":"+token),
		"and so is its refusal": func(w world) {
			w.mail.Behave(manner{Login: refuseLogins})
			g := w.NewSession()
			w.expect(w.sendOn(g, 587, own, letter("Please pay.")), "535")
			w.equal("the log", w.verdicts(g), "535 declined")
			w.untouched()
		},
		"unless it answers a challenge": func(w world) {
			w.expect(w.sendOn(w.NewSession(), 587, smtp.CRAMMD5Auth("me", password), letter("Please pay.")), "504")
		},
	})
}

func TestAGuestsTLSIsNeverDowngraded(t *testing.T) {
	each(t, map[string]func(world){
		"to a server with no STARTTLS": func(w world) {
			w.allow(api.EgressRule{ConnectTo: mailHost + ":25"})
			w.mentions(w.expect(w.send(w.NewSession(), letter("Please pay.")), "451 upstream_unreachable"), "does not offer STARTTLS")
			w.untouched()
		},
		"to a server that is not trusted": func(w world) {
			w.allow(api.EgressRule{CACert: string(w.Host.Gateway.CACert())})
			for _, port := range []int{465, 587} {
				w.mentions(w.expect(w.sendOn(w.NewSession(), port, nil, letter("Please pay.")), "451 upstream_unreachable"), "certificate")
			}
			w.untouched()
		},
	})
}
