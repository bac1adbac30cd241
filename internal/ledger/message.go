package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/scrub"
)

// Message is a proposal's write as it is stored: sealed, as a line of JSON and then the
// body. api.ProposedWrite describes the fields.
type Message struct {
	Protocol string `json:"protocol"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	TLS      bool   `json:"tls,omitempty"`

	Method    string              `json:"method,omitempty"`
	Authority string              `json:"authority,omitempty"`
	Target    string              `json:"target,omitempty"`
	Header    map[string][]string `json:"header,omitempty"`

	Hello       string   `json:"hello,omitempty"`
	ImplicitTLS bool     `json:"implicit_tls,omitempty"`
	SMTPUTF8    bool     `json:"smtputf8,omitempty"`
	From        string   `json:"from,omitempty"`
	To          []string `json:"to,omitempty"`
	Login       *Login   `json:"login,omitempty"`

	Body []byte `json:"-"`
}

// Login is a guest's own, for a mail server. Its parts need not be UTF-8.
type Login struct {
	Mechanism string `json:"mechanism,omitempty"`
	Identity  []byte `json:"identity,omitempty"`
	Username  []byte `json:"username,omitempty"`
	Password  []byte `json:"password,omitempty"`
}

// shown masks the guest's own credentials. The body is left whole, since it is what a person approves.
func (m *Message) shown() api.ProposedWrite {
	shown := api.ProposedWrite{
		Protocol: m.Protocol, Host: m.Host, Port: m.Port, TLS: m.TLS,
		Method: m.Method, Authority: m.Authority, Target: m.Target, Header: scrub.Header(m.Header),
		Hello: m.Hello, ImplicitTLS: m.ImplicitTLS, SMTPUTF8: m.SMTPUTF8, From: m.From, To: m.To, Body: m.Body,
	}
	if path, query, found := strings.Cut(m.Target, "?"); found {
		shown.Target = path + "?" + scrub.Query(query)
	}
	if m.Login != nil {
		shown.Login = scrub.Removed
	}
	return shown
}

var provisionalID = regexp.MustCompile(`prp_[a-z2-7]{20}`)

// ProvisionalIDs adds to found those in a text, up to the most that a proposal lists.
func ProvisionalIDs(found []string, text []byte) []string {
	for _, id := range provisionalID.FindAll(text, maxFlagged) {
		if len(found) < maxFlagged && !slices.Contains(found, string(id)) {
			found = append(found, string(id))
		}
	}
	return found
}

// draft is a proposal whose write is ready to be committed.
type draft struct {
	proposal
	write   clientv3.Op
	size    int64
	release func()
}

func (l *Ledger) newDraft(ctx context.Context, q *query, family string) (*draft, error) {
	m, refusal := q.Proposing.Message()
	if refusal != nil {
		return nil, refusal
	}
	head, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	id, plain := newProposalID(now), slices.Concat(head, []byte{'\n'}, m.Body)
	d := &draft{size: int64(len(plain)), proposal: proposal{ID: id, State: api.ProposalPending, proposed: proposed{
		OriginalID: id, Keeper: family, Method: q.Method, Origin: q.Origin, Path: q.Path, Operation: q.Operation, Fingerprint: q.intent(),
		BodyBytes: int64(len(m.Body)), Flagged: ProvisionalIDs(q.Proposing.Flagged, head), CreatedAt: now, ExpiresAt: now.Add(l.cfg.Timing.Proposal),
	}}}
	d.write, d.release, err = l.putSealed(ctx, d.writeKey(), id+"/write", plain)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (l *Ledger) message(ctx context.Context, p *proposal) (*Message, error) {
	kvs, err := l.read(ctx, p.writeKey())
	if err != nil {
		return nil, err
	}
	var b body
	if err := decode(kvs[0], &b); err != nil {
		return nil, err
	}
	if kvs[0] == nil {
		return nil, api.Errorf(api.CodeDamaged, "the ledger has lost the write of %s: reject it", p.label())
	}
	plain, err := l.openBody(ctx, b, p.OriginalID+"/write")
	if err != nil {
		return nil, fmt.Errorf("read the write of %s: %w", p.label(), err)
	}
	head, rest, _ := bytes.Cut(plain, []byte{'\n'})
	m := &Message{Body: rest}
	return m, json.Unmarshal(head, m)
}

// ProposedWrite returns what a proposal would send, with the guest's credentials masked and without the rule's.
func (l *Ledger) ProposedWrite(ctx context.Context, project, id string) (api.ProposedWrite, error) {
	p, err := l.findProposal(ctx, project, id)
	if err != nil {
		return api.ProposedWrite{}, err
	}
	m, err := l.message(ctx, p)
	if err != nil {
		return api.ProposedWrite{}, err
	}
	return m.shown(), nil
}
