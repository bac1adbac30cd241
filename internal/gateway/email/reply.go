package email

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	// maxLineBytes keeps a line of a reply, with its code, within SMTP's 512.
	maxLineBytes = 500
	maxLines     = 16

	// verdictDeclined is for a message that upstream refused before its final dot.
	verdictDeclined = "declined"
)

// reply is what a server says. As an error, it is upstream's refusal.
type reply struct {
	code int
	// text has its lines apart by "\n".
	text string
}

var accepted = reply{250, "OK"}

func (r reply) Error() string { return fmt.Sprint(r.code, " ", r.text) }

func (r reply) refuses() bool { return r.code >= 400 && r.code < 600 }

// bytes is one reply, whatever text a guest, upstream or an operator has put in it.
func (r reply) bytes() (out []byte) {
	var lines []string
	for line := range strings.Lines(gate.Clip(r.text, maxLines*maxLineBytes)) {
		for piece := range slices.Chunk([]byte(strings.Map(printable, strings.TrimSpace(line))), maxLineBytes) {
			lines = append(lines, string(piece))
		}
	}
	if len(lines) == 0 {
		lines = []string{""}
	}
	lines = lines[:min(len(lines), maxLines)]
	for _, line := range lines[:len(lines)-1] {
		out = fmt.Appendf(out, "%d-%s\r\n", r.code, line)
	}
	return fmt.Appendf(out, "%d %s\r\n", r.code, lines[len(lines)-1])
}

func printable(r rune) rune {
	if r < ' ' || r > '~' {
		return '?'
	}
	return r
}

func refusalReply(r *api.Refusal) reply {
	code := 554
	if r.Code.Temporary() {
		code = 451
	}
	text := string(r.Code) + ": " + r.Message
	if q := r.Upstream; q != nil && q.Body != "" {
		text += fmt.Sprintf("\nThe mail server said: %d %s", q.Status, q.Body)
	}
	return reply{code, text}
}

// render logs a refusal, and returns it as the guest should get it.
func (s *session) render(r *api.Refusal) reply {
	said := refusalReply(r)
	s.note(string(r.Code), said.code, r.ActionID())
	return said
}

func (s *session) refuse(r *api.Refusal) { s.say(s.render(r)) }

// renderAnswer is render for what an action has to say.
func (s *session) renderAnswer(answer *ledger.Answer) reply {
	if answer.Refusal != nil {
		return s.render(answer.Refusal)
	}
	if id := answer.ProposalID; id != "" {
		s.note(gate.VerdictStaged, accepted.code, "")
		return reply{accepted.code, fmt.Sprintf("%s: %s\n%s", api.HeaderProposal, id, gate.QueuedText(id))}
	}
	said, verdict := reply{answer.Response.Status, string(answer.Response.Body)}, gate.VerdictSent
	if answer.Replayed {
		// Only a message that was taken is replayed. An operator's response has one
		// of HTTP's statuses, which could tell a client to send it again.
		said.code, verdict = accepted.code, gate.VerdictReplayed
	}
	s.note(verdict, said.code, answer.Action.ID)
	if !said.refuses() {
		// Upstream's own line comes last, where clients look for the message's ID.
		said.text = fmt.Sprintf("%s: %s %s\n%s", api.HeaderAction, answer.Action.ID, verdict, said.text)
	}
	return said
}

func (s *session) note(verdict string, code int, actionID string) {
	entry := api.EgressEntry{
		Method: api.MethodMail, Host: gate.HostPort(s.conn.Name, s.conn.Port), Path: "/",
		Verdict: verdict, Status: code, ActionID: actionID,
	}
	if rule := s.ruleIn(s.gate.Grant()); rule != nil {
		entry.Rule = rule.Name
	}
	s.gate.Note(entry)
}
