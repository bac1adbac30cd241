package email_test

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/smtp"
	"net/textproto"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

const (
	mailHost = "smtp.example.com"
	agent    = "agent@example.com"
	ann      = "ann@example.org"
	bob      = "bob@example.org"
	password = "correct-horse-battery"

	sent     = "250 sent"
	replayed = "250 replayed"
	held     = "554 unseen_actions"
	inDoubt  = "554 in_doubt"
	denied   = "554 egress_denied"
	badInput = "554 bad_request"
)

var (
	eventually = gatewaytest.Eventually
	check      = gatewaytest.Check
)

func must[T any](value T, err error) T { return gatewaytest.Must(value, err) }

type (
	guest  = gatewaytest.Guest
	manner = gatewaytest.MailManner
)

type world struct {
	*gatewaytest.World
	t    *testing.T
	mail *gatewaytest.MailServer
}

// each runs cases side by side on one etcd, each in a project that allows email.
func each(t *testing.T, cases map[string]func(w world)) {
	t.Parallel()
	cluster := gatewaytest.NewCluster(t)
	var running sync.WaitGroup
	for name, run := range api.Sorted(cases) {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				w := world{World: cluster.NewWorld(t), t: t}
				w.mail = w.NewMailServer()
				w.allow(api.EgressRule{})
				run(w)
			})
		})
	}
	running.Wait()
}

// allow makes rule the policy's one, for email through mailHost.
func (w world) allow(rule api.EgressRule) {
	rule.Host, rule.Protocol = mailHost, api.ProtocolSMTP
	w.Allow(rule)
}

func (w world) credential() *api.Credential {
	return &api.Credential{SecretID: w.SetSecret("smtp", password, time.Time{}), Username: "postie"}
}

var letters atomic.Int64

// letter returns a message with a new date, ID and boundary.
func letter(text string, fields ...string) string {
	date := time.Unix(1.7e9+letters.Add(1), 0).Format(time.RFC1123Z)
	return strings.Join(append(fields, ""), "\n") + fmt.Sprintf(`From: %s
Subject: Your invoice
Date: %s
Message-ID: <%s@example.com>
Content-Type: multipart/mixed; boundary=%[4]s

--%[4]s
Content-Type: text/plain

%[5]s
--%[4]s
Content-Type: application/pdf
Content-Transfer-Encoding: base64

JVBERi0xLjQ=
--%[4]s--
`, agent, date, rand.Text(), rand.Text(), text)
}

// outcome is the reply that ended an attempt. Its code is 0 if there was none.
type outcome struct {
	code int
	text string
}

var verdictIn = regexp.MustCompile(`^(?:Cairn-Action: \S+ (\w+)|([a-z_]+):)`)

// String sums it up: "250 sent", "554 unseen_actions", "550" or "reset".
func (o outcome) String() string {
	if o.code == 0 {
		return "reset"
	}
	if found := verdictIn.FindStringSubmatch(o.text); found != nil {
		return fmt.Sprint(o.code, " ", found[1], found[2])
	}
	return fmt.Sprint(o.code)
}

func failed(err error) outcome {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return outcome{reply.Code, reply.Msg}
	}
	return outcome{text: fmt.Sprint(err)}
}

// client is net/smtp's, with a way to read the reply to a message.
type client struct {
	*smtp.Client
	conn net.Conn
}

// dial uses implicit TLS on 465, STARTTLS on 587, and otherwise none.
func (w world) dial(g *guest, port int) (client, error) {
	raw := must(g.Dial(w.t.Context(), "tcp", fmt.Sprint(mailHost, ":", port)))
	w.t.Cleanup(func() { _ = raw.Close() })
	check(raw.SetDeadline(time.Now().Add(2 * time.Minute)))
	conn, config := raw, g.TLS.Clone()
	config.ServerName = mailHost
	if port == 465 {
		conn = tls.Client(raw, config)
	}
	c, err := smtp.NewClient(conn, mailHost)
	if err == nil && port == 587 {
		err = c.StartTLS(config)
	}
	return client{c, raw}, err
}

func (w world) connect(g *guest) client { return must(w.dial(g, 587)) }

// begin goes as far as DATA. net/smtp's own Data would drop the reply to the message.
func (c client) begin(to ...string) error {
	err := c.Mail(agent)
	for _, address := range to {
		if err == nil {
			err = c.Rcpt(address)
		}
	}
	if err == nil {
		err = c.Text.PrintfLine("DATA")
	}
	if err == nil {
		_, _, err = c.Text.ReadResponse(354)
	}
	return err
}

// write goes as far as the final dot.
func (c client) write(message string, to ...string) error {
	if len(to) == 0 {
		to = []string{ann}
	}
	if err := c.begin(to...); err != nil {
		return err
	}
	data := c.Text.DotWriter()
	_, err := io.WriteString(data, message)
	return errors.Join(err, data.Close())
}

func (c client) reply() outcome {
	code, text, err := c.Text.ReadResponse(0)
	if err != nil {
		return failed(err)
	}
	return outcome{code, text}
}

func (c client) send(message string, to ...string) outcome {
	if err := c.write(message, to...); err != nil {
		return failed(err)
	}
	return c.reply()
}

// sendRaw writes exactly these bytes after DATA.
func (c client) sendRaw(data string) outcome {
	check(c.begin(ann))
	_, _ = c.Text.W.WriteString(data)
	check(c.Text.W.Flush())
	return c.reply()
}

// sendOn sends one message on a connection of its own, after any login.
func (w world) sendOn(g *guest, port int, auth smtp.Auth, message string, to ...string) outcome {
	c, err := w.dial(g, port)
	if err == nil && auth != nil {
		err = c.Auth(auth)
	}
	if err != nil {
		return failed(err)
	}
	defer func() { _ = c.Quit() }()
	return c.send(message, to...)
}

func (w world) send(g *guest, message string, to ...string) outcome {
	return w.sendOn(g, 587, nil, message, to...)
}

func (w world) expect(got outcome, want string) outcome {
	w.t.Helper()
	if got.String() != want {
		w.t.Fatalf("got %s, want %s (%.600q)", got, want, got.text)
	}
	return got
}

func (w world) equal(what string, got, want any) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %.600q, want %.600q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w world) mentions(got outcome, words string) {
	w.t.Helper()
	if !strings.Contains(got.text, words) {
		w.t.Fatalf("the reply %q lacks %q", got.text, words)
	}
}

func (w world) delivered(want int) []gatewaytest.Message {
	w.t.Helper()
	messages := w.mail.Messages()
	w.equal("messages upstream", len(messages), want)
	return messages
}

// untouched checks that nothing was delivered or recorded.
func (w world) untouched() {
	w.t.Helper()
	w.delivered(0)
	w.equal("actions", len(w.Actions()), 0)
}

// onData makes upstream treat the next message in a way of its own.
func (w world) onData(treat func(conn net.Conn, take func()) error) {
	w.mail.Behave(manner{Data: func(conn net.Conn, take func()) error {
		w.mail.Behave(manner{})
		return treat(conn, take)
	}})
}

// cutAfterDot makes upstream take the next message, and hang up with no reply.
func (w world) cutAfterDot() {
	w.onData(func(conn net.Conn, take func()) error {
		take()
		return conn.Close()
	})
}

// stall makes upstream take the next message at once, but reply only after release.
func (w world) stall() (taken <-chan struct{}, release func()) {
	took, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	w.t.Cleanup(release)
	w.onData(func(_ net.Conn, take func()) error {
		take()
		close(took)
		<-released
		return nil
	})
	return took, release
}

func (w world) resolve(how api.ActionResolve) {
	must(w.Operator().Resolve(w.t.Context(), w.Project, w.Actions()[0].ID, "operator", how))
}

// verdicts returns the session's egress log in short.
func (w world) verdicts(g *guest) string {
	var all []string
	for _, entry := range must(g.Host.Gateway.EgressLog(g.Session.ID, "")).Items {
		all = append(all, fmt.Sprint(entry.Status, " ", entry.Verdict))
	}
	return strings.Join(all, ", ")
}
