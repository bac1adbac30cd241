package email

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-smtp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	// replyTimeout is how long RFC 5321 has a client wait after the final dot.
	replyTimeout = 10 * time.Minute
	// maxHeardBytes bounds all that upstream says about one message.
	maxHeardBytes = 1 << 20
)

// sender carries one message upstream, on a connection of its own.
type sender struct {
	m *submission
	// login is nil if there is none to give.
	login   *login
	secrets redact.Secrets

	raw    *metered
	client *smtp.Client
	// data has been given all but the final dot.
	data *smtp.DataCommand
	// answered is true once upstream has replied to that dot.
	answered bool
}

// metered tells whether anything left the host, and bounds what comes in.
type metered struct {
	net.Conn
	written, heard int
}

func (c *metered) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written += n
	return n, err
}

func (c *metered) Read(p []byte) (int, error) {
	if c.heard > maxHeardBytes {
		return 0, errors.New("its replies are too long")
	}
	n, err := c.Conn.Read(p)
	c.heard += n
	return n, err
}

// cut may be called while the connection is in use.
func (c *metered) cut() { _ = c.Close() }

// hangUp before the final dot makes upstream discard the message.
func (s *sender) hangUp() {
	if s.answered {
		s.client.CommandTimeout = closeTimeout
		_ = s.client.Quit() // it is only a courtesy
	}
	if s.raw != nil {
		s.raw.cut()
	}
	*s = sender{m: s.m}
}

// connect is a ledger.Connect. Its error is a refusal or a reply.
func (s *sender) connect(ctx context.Context) (ledger.Wire, error) {
	s.hangUp()
	m, guest := s.m, s.m.session
	refusal := m.meetStandInAsProposal(ctx)
	if refusal != nil {
		return nil, refusal
	}
	s.login = guest.login
	if c := m.rule.Credential; c != nil {
		password, refusal := m.grant.Secret(c.SecretID)
		if refusal != nil {
			return nil, refusal
		}
		s.login = &login{username: c.Username, password: password}
	}
	s.secrets = s.login.secrets()
	switch {
	case m.standIn != nil:
		return s.askStandIn, nil
	case m.grant.StandIn != nil:
		return nil, gate.Busy()
	}
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	conn, err := m.grant.Dial(ctx, m.rule, guest.conn.Name, guest.conn.Port)
	if err != nil {
		return nil, gate.Unreachable(guest.conn.Name, err)
	}
	s.raw = &metered{Conn: conn}
	stop := context.AfterFunc(ctx, s.raw.cut)
	err = s.offer(ctx)
	inTime := stop()
	if !inTime {
		return nil, gate.Unreachable(guest.conn.Name, errors.New("it took too long"))
	}
	if err != nil {
		return nil, err
	}
	return s.send, nil
}

// send is a ledger.Wire. It writes the final dot.
func (s *sender) send(ctx context.Context, _ ledger.Dispatch) ledger.Outcome {
	life := s.m.session.gate.Host.Life
	defer context.AfterFunc(ctx, s.raw.cut)()
	defer context.AfterFunc(life, s.raw.cut)()
	before := s.raw.written
	resp, err := s.data.CloseWithResponse()
	if err == nil {
		s.answered = true
		return s.judge(reply{accepted.code, resp.StatusText})
	}
	if said, ok := replyIn(err); ok {
		s.answered = true
		return s.judge(said)
	}
	cause := gate.Cause(unquoted(err))
	switch {
	case s.raw.written == before:
		return ledger.Outcome{State: api.ActionVoid, Detail: "the connection failed before the final dot: " + cause}
	case ctx.Err() != nil:
		cause = "the send deadline passed"
	case life.Err() != nil:
		cause = "hostd stopped"
	}
	return ledger.Outcome{State: api.ActionInDoubt, Detail: "the mail server did not reply to the final dot: " + cause}
}

// askStandIn is a ledger.Wire. A stand-in may withhold its answer for long.
func (s *sender) askStandIn(ctx context.Context, _ ledger.Dispatch) ledger.Outcome {
	answer, given := s.m.standIn, make(chan *api.Response, 1)
	go func() { given <- answer() }()
	select {
	case resp := <-given:
		return s.judge(reply{resp.Status, string(resp.Body)})
	case <-ctx.Done():
	case <-s.m.session.gate.Host.Life.Done():
	}
	return ledger.Outcome{State: api.ActionInDoubt, Detail: "the stand-in did not reply"}
}

// judge says what a reply to the final dot proves.
func (s *sender) judge(said reply) ledger.Outcome {
	resp := &api.Response{Status: said.code, Body: []byte(s.screen(said.text))}
	detail := fmt.Sprint("the mail server replied ", said.code)
	switch {
	case said.code/100 == 2:
		resp.Status = accepted.code // clients take no other for success
		return ledger.Outcome{State: api.ActionDone, Response: resp}
	case !said.refuses():
		return ledger.Outcome{State: api.ActionInDoubt, Detail: detail}
	case slices.Contains(s.m.rule.DoubtStatuses, said.code):
		return ledger.Outcome{State: api.ActionInDoubt, Response: resp, Detail: detail}
	}
	return ledger.Outcome{State: api.ActionVoid, Response: resp, Detail: detail}
}

// screen makes upstream's words fit to keep and to pass on.
func (s *sender) screen(text string) string {
	return gate.Clip(s.secrets.String(text), maxLines*maxLineBytes)
}

// replyIn returns upstream's reply, if that is what err is.
func replyIn(err error) (said reply, ok bool) {
	given, ok := errors.AsType[*smtp.SMTPError](err)
	if !ok {
		return said, false
	}
	if c := given.EnhancedCode; c != smtp.EnhancedCodeNotSet {
		said.text = fmt.Sprintf("%d.%d.%d ", c[0], c[1], c[2])
	}
	return reply{given.Code, said.text + strings.TrimSpace(given.Message)}, true
}

// unquoted replaces an error that quotes upstream in a form that cannot be screened.
func unquoted(err error) error {
	if _, garbled := errors.AsType[textproto.ProtocolError](err); garbled {
		return errors.New("its reply is not SMTP")
	}
	return err
}
