package ledger

import (
	"context"
	"errors"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Request is a write, as the ledger needs to know it.
type Request struct {
	Method, Origin, Path, Lane string
	// Operation names what the request does, for people. No decision rests on it.
	Operation string
	// Fingerprint is equal for requests that mean the same.
	Fingerprint []byte
	// Gist, if set, is equal for requests that ask for the same effect in other
	// words. An action with the same gist answers the request, unless it is Exact.
	Gist  []byte
	Exact bool
	// Targets names what the request changes at its origin. AllowDivergence does
	// not let it pass a missed action that has a target in HeldBy.
	Targets, HeldBy []string

	// Content, if set, is kept for people to see, and to explain holds. No decision rests on it.
	Content *Content

	// Key is the declared key, if there is one. It binds within KeyScope, for
	// KeyWindow after the action is done, or for good if that is 0.
	Key, KeyScope string
	KeyWindow     time.Duration
	// Alias is the guest's own idempotency key.
	Alias string

	// AllowDivergence lets the request pass missed actions on its lane.
	AllowDivergence bool
	// ResendWindow is how long upstream acts only once on Resend, which is then
	// stored, and handed back to the Wire if the request has to be sent again.
	ResendWindow time.Duration
	Resend       []byte
	// Lookup, if set, is sealed with the claim, and handed to a reconciler while the
	// action is in doubt. It must be at most MaxLookupBytes.
	Lookup []byte
	// UploadTime puts off the send deadline, for a body that takes long to send.
	UploadTime time.Duration
	// ByGuest is for an action that the guest carries out, in its own time, and
	// ends with Execution.Report.
	ByGuest bool

	// Proposing is nil for a request that cannot be a proposal, which a staged session is refused.
	Proposing *Proposing
	// Permit is what allowed the request, or nil if it needs no policy.
	Permit *Permit
	// Gone, if set, reports at once whether the guest has given up on the
	// answer. It closes the gap before the request's context notices.
	Gone func() bool
	// Ready, if set, returns what Connect would, or nil if that would take anything that
	// can be noticed outside the host. It may be called for a guest that may not write.
	Ready func(context.Context) Wire
	// Room, if set, is asked before a large recorded body is read into memory.
	Room func(bytes int64) error

	// delivers is the proposal that a courier sends, and announce is for the claim's commit.
	delivers *proposal
	announce []clientv3.Op
}

// Permit names the records that a request was checked against.
type Permit struct {
	PolicyID string
	// Revisions maps etcd keys to their ModRevision at the time.
	Revisions map[string]int64
}

// ErrOutdated means that a request's Permit no longer holds. Nothing was sent.
var ErrOutdated = errors.New("the policy has changed")

// Connect does everything that can fail without an effect, and returns the way
// to send. It may be called again, and its Wire may go unused.
type Connect func(context.Context) (Wire, error)

// Wire sends a request, once. Its context ends at the send deadline, and not
// when the guest leaves.
type Wire func(context.Context, Dispatch) Outcome

// Dispatch tells a Wire what to send.
type Dispatch struct {
	ActionID string
	// Resend is nil for a first send, and otherwise the first Request's.
	Resend []byte
}

// Outcome is what came of a send.
type Outcome struct {
	// State is done, void or in doubt.
	State api.ActionState
	// Failed marks a done action that upstream turned down, or put off with a question.
	Failed bool
	// Response is upstream's, if it gave one. It must hold no secret.
	Response *api.Response
	// Partial is true when Response is too large to be whole, and is not kept.
	Partial bool
	Detail  string
}

func (o Outcome) keepsAnswer() bool {
	return o.State == api.ActionDone && o.Response != nil && !o.Partial
}

// query is a Request with what has been worked out and read for it.
type query struct {
	Request
	fingerprint, scopeSum, keySum, aliasSum string
	likeness
	heldBySums []string
	// opaque is set for traffic that cannot be read.
	opaque bool
	// guessed is true while nothing has been read for the request.
	guessed bool

	// These are set by Execution.sync, or by a guess.
	facts                    facts
	keyPointer, aliasPointer pointer

	// nearest is set once the request has been held.
	nearest *nearest

	// These are for a request that is proposed. unconfirmed is set once a commit may have
	// stored it, and metSent once it has found its proposal sent.
	draft                *draft
	waitUntil            time.Time
	unconfirmed, metSent bool
}

func (l *Ledger) newQuery(req Request) *query {
	sum := func(kind string, parts ...string) string {
		return l.cfg.Key.Sum("ledger "+kind, []byte(strings.Join(parts, "\x00")))[:32]
	}
	q := &query{Request: req, fingerprint: sum("fingerprint", string(req.Fingerprint))}
	if req.Key != "" {
		q.scopeSum = sum("scope", req.Origin, req.Method, req.KeyScope)
		q.keySum = sum("key", q.scopeSum, req.Key)
	}
	if req.Alias != "" {
		// Many services scope a key to one endpoint, and callers rely on that.
		q.aliasSum = sum("alias", req.Origin, req.Method, req.Path, req.Alias)
	}
	q.liken(sum)
	q.Method, q.Path, q.Operation = clip(req.Method, 32), clip(req.Path, 1024), clip(req.Operation, 256)
	return q
}

// clip makes a guest's text fit to store and to show.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return '\ufffd'
		}
		return r
	}, text)
}
