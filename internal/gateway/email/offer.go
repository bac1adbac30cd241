package email

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"unicode"

	"github.com/emersion/go-smtp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// offer takes upstream through all that comes before the final dot, and so has no
// effect. Its error is a refusal or a reply.
func (s *sender) offer(ctx context.Context) error {
	if err := s.greet(ctx); err != nil {
		return s.failure("the connection", err)
	}
	if err := s.logIn(); err != nil {
		return s.failure("the login", err)
	}
	e := s.m.envelope
	offersUTF8, _ := s.client.Extension("SMTPUTF8")
	needsUTF8 := strings.ContainsFunc(e.from+strings.Join(e.to, ""), func(r rune) bool { return r > unicode.MaxASCII })
	if needsUTF8 && !offersUTF8 {
		return malformed("%s takes only addresses in ASCII", s.host())
	}
	// Some clients ask for SMTPUTF8 wherever it is offered, as the gateway always does.
	options := &smtp.MailOptions{Size: int64(len(s.m.data)), UTF8: offersUTF8 && (needsUTF8 || e.utf8)}
	if err := s.client.Mail(e.from, options); err != nil {
		return s.failure("a message from <"+e.from+">", err)
	}
	for _, address := range e.to {
		if err := s.client.Rcpt(address, nil); err != nil {
			return s.failure("the recipient <"+address+">", err)
		}
	}
	var err error
	s.data, err = s.client.Data()
	if err == nil {
		_, err = s.data.Write(s.m.data)
	}
	if err != nil {
		return s.failure("the message", err)
	}
	return nil
}

func (s *sender) host() string { return s.m.session.conn.Name }

// greet uses TLS if the guest did, and in the same way.
func (s *sender) greet(ctx context.Context) (err error) {
	guest, config := s.m.session, s.m.grant.TLSConfig(s.m.rule, s.host())
	switch {
	case guest.conn.ImplicitTLS:
		var conn net.Conn
		conn, err = gate.Handshake(ctx, s.raw, config)
		if err == nil {
			s.client = smtp.NewClient(conn)
		}
	case guest.secure:
		s.client, err = smtp.NewClientStartTLS(s.raw, config)
	default:
		s.client = smtp.NewClient(s.raw)
	}
	// go-smtp has no sentinel for this.
	if err != nil && strings.HasSuffix(err.Error(), "doesn't support STARTTLS") {
		return gate.Refuse(api.RefusedUnreachable, "%s does not offer STARTTLS, so this message was not sent: use another port, or turn STARTTLS off if the message may travel without TLS.", s.host())
	}
	if err != nil {
		return err
	}
	return s.client.Hello(guest.hello)
}

func (s *sender) logIn() error {
	credential := s.m.rule.Credential
	// A guest may have logged in only because the gateway offered it.
	if offered, _ := s.client.Extension("AUTH"); s.login == nil || !offered && credential == nil {
		return nil
	}
	script := s.login.scriptFor(s.client.SupportsAuth)
	switch {
	case script == nil && credential != nil:
		return gate.Refuse(api.RefusedCredential, "%s offers neither PLAIN nor LOGIN on this connection, so this message was not sent: ask an operator to check the rule's port and credential.", s.host())
	case script == nil:
		return malformed("%s does not offer that kind of login", s.host())
	}
	err := s.client.Auth(script)
	if said, ok := replyIn(err); ok && credential != nil && said.code/100 == 5 {
		refusal := gate.Refuse(api.RefusedCredential, "%s refused the login with the secret %q, so this message was not sent: ask an operator to check it.", s.host(), s.m.grant.SecretName(credential.SecretID))
		refusal.Upstream = &api.Quote{Status: said.code, Body: s.screen(said.text)}
		return refusal
	}
	return err
}

// failure words an error that came of offering something.
func (s *sender) failure(offered string, err error) error {
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return refusal
	}
	said, ok := replyIn(err)
	switch {
	case !ok:
		return gate.Unreachable(s.host(), unquoted(err))
	case !said.refuses():
		// To pass this on would tell the guest that its message had been taken.
		return gate.Unreachable(s.host(), fmt.Errorf("it replied %d out of turn", said.code))
	}
	return reply{said.code, fmt.Sprintf("%s\nThis message was sent to no one, because %s refused %s.", s.screen(said.text), s.host(), offered)}
}
