package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// maxFlagged bounds the provisional IDs that a proposal lists.
const maxFlagged = 8

// slot is where a proposal is.
type slot struct {
	Family  string `json:"family"`
	Session string `json:"session"`
	Seq     uint64 `json:"seq"`
}

func (s slot) key() string {
	return fmt.Sprintf("%sproposals/%s/%s/%016x", root, s.Family, s.Session, s.Seq)
}

func proposalIDKey(project, id string) string { return root + "proposal-ids/" + project + "/" + id }

func newProposalID(now time.Time) string { return asProposalID(newActionID(now)) }

func asProposalID(actionID string) string { return "prp" + actionID[len("act"):] }

// proposal is one session's copy of a proposal, as it is stored. api.Proposal describes the fields.
type proposal struct {
	ID      string            `json:"id"`
	Project string            `json:"project"`
	At      slot              `json:"at"`
	State   api.ProposalState `json:"state"`
	proposed
	ruling

	revision int64
	// These are set by followSends. action is the latest attempt to send any copy, and
	// forgotten is true if there was one whose family has since been purged.
	action       *record
	forgotten    bool
	sentRevision int64
}

// proposed is what every copy shares.
type proposed struct {
	OriginalID string `json:"original_id"`
	// Keeper is the family that has the write itself, and the note of its sending.
	Keeper      string    `json:"keeper"`
	Staged      bool      `json:"staged,omitempty"`
	Method      string    `json:"method"`
	Origin      string    `json:"origin"`
	Path        string    `json:"path"`
	Operation   string    `json:"operation,omitempty"`
	Fingerprint string    `json:"fingerprint"`
	BodyBytes   int64     `json:"body_bytes,omitempty"`
	Flagged     []string  `json:"flagged,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
	ExpiresAt   time.Time `json:"expires_at"`
	DrillID     string    `json:"drill_id,omitempty"`
}

type ruling struct {
	Number    uint64    `json:"ruling,omitempty"`
	By        string    `json:"by,omitempty"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	Reason    string    `json:"reason,omitempty"`
}

// writeKey is among the bodies, so that any release's collector keeps what it refers to.
func (p *proposed) writeKey() string {
	return root + "bodies/" + p.Keeper + "/proposals/" + p.OriginalID
}

// sentKey names the latest action for any copy. Each claim compares it, so only one can be sent.
func (p *proposed) sentKey() string { return root + "sent/" + p.Keeper + "/" + p.OriginalID }

func (p *proposal) label() string {
	return fmt.Sprintf("proposal %s (%s)", p.ID, strings.TrimSpace(p.Method+" "+p.Origin+p.Path+" "+p.Operation))
}

// underway reports whether a send has begun whose outcome is not known.
func (p *proposal) underway() bool { return p.action != nil && p.action.unknown() }

// wasSent is also true if the service turned down a write whose guest waits to hear that.
// The guest of a staged one takes it for done, so that stays pending.
func (p *proposal) wasSent() bool {
	r := p.action
	return p.forgotten || r != nil && r.State == api.ActionDone && (!r.Failed || !p.Staged)
}

// state is the stored one, brought up to date with the time and with the proposal's action.
func (p *proposal) state() api.ProposalState {
	switch {
	case p.wasSent():
		return api.ProposalSent
	case p.State == api.ProposalSent: // its action has been corrected to not having happened
		return api.ProposalWithdrawn
	case p.State == api.ProposalPending && !p.underway() && time.Now().After(p.ExpiresAt):
		return api.ProposalExpired
	}
	return p.State
}

func (p *proposal) public() api.Proposal {
	shown := api.Proposal{
		ID: p.ID, State: p.state(), SessionID: p.At.Session, OriginalID: p.OriginalID, Staged: p.Staged,
		Method: p.Method, Origin: p.Origin, Path: p.Path, Operation: p.Operation, Fingerprint: p.Fingerprint, BodyBytes: p.BodyBytes,
		ProvisionalIDs: p.Flagged, CreatedAt: p.CreatedAt, ExpiresAt: p.ExpiresAt, DecidedBy: p.By, DecidedAt: p.DecidedAt, Reason: p.Reason,
	}
	if r := p.action; r != nil {
		shown.ActionID, shown.ActionState, shown.Status = r.ID, r.State, r.Status
	}
	return shown
}

// event stands for count proposals, from p on. Like an action's, it leaves out the path.
func (p *proposal) event(ctx context.Context, verb string, count int) clientv3.Op {
	return catalog.Event{Type: "proposal." + verb, Project: p.Project, ObjectID: p.ID, SessionID: p.At.Session, Data: map[string]string{
		"method": p.Method, "origin": p.Origin, "staged": strconv.FormatBool(p.Staged), "proposals": strconv.Itoa(count), "drill_id": p.DrillID,
	}}.Op(ctx)
}

// proposalsAt reads at most a batch, with their actions, and leaves out those that have been purged.
func (l *Ledger) proposalsAt(ctx context.Context, slots ...slot) (found []*proposal, _ error) {
	keys := make([]string, len(slots))
	for i, at := range slots {
		keys[i] = at.key()
	}
	kvs, err := l.read(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for _, kv := range kvs {
		p := &proposal{revision: kv.GetModRevision()}
		if err := decode(kv, p); err != nil {
			return nil, err
		}
		if kv != nil {
			found = append(found, p)
		}
	}
	return found, l.followSends(ctx, found)
}

func (l *Ledger) followSends(ctx context.Context, proposals []*proposal) error {
	keys := make([]string, len(proposals))
	for i, p := range proposals {
		keys[i] = p.sentKey()
	}
	kvs, err := l.read(ctx, keys...)
	if err != nil {
		return err
	}
	var refs []ref
	tried := map[*proposal]ref{}
	for i, kv := range kvs {
		var at ref
		if err := decode(kv, &at); err != nil {
			return err
		}
		if kv != nil {
			refs, tried[proposals[i]], proposals[i].sentRevision = append(refs, at), at, kv.ModRevision
		}
	}
	records, err := l.records(ctx, refs...)
	for p, at := range tried {
		i := slices.IndexFunc(records, func(r *record) bool { return r.ref() == at })
		p.forgotten = i < 0
		if i >= 0 {
			p.action = records[i]
		}
		for err == nil && p.action != nil && p.action.CorrectedBy != "" {
			p.action, err = l.find(ctx, p.Project, p.action.CorrectedBy)
		}
	}
	return err
}

func (l *Ledger) proposalAt(ctx context.Context, at slot) (*proposal, error) {
	found, err := l.proposalsAt(ctx, at)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, api.Errorf(api.CodeNotFound, "the ledger no longer has proposal %d of session %s", at.Seq, at.Session)
	}
	return found[0], nil
}

// slots returns those of at most limit proposals, from first on, that wanted accepts. wanted may be nil.
func (o *outbox) slots(first uint64, limit int, wanted func(seq uint64) bool) (slots []slot) {
	for seq := first; seq <= o.Last && len(slots) < limit; seq++ {
		if wanted == nil || wanted(seq) {
			slots = append(slots, o.slot(seq))
		}
	}
	return slots
}

// proposalsOf ranges over an outbox from first on, in order. It stops after an error.
func (l *Ledger) proposalsOf(ctx context.Context, o outbox, first uint64, wanted func(seq uint64) bool) iter.Seq2[*proposal, error] {
	return func(yield func(*proposal, error) bool) {
		for slots := o.slots(first, batch, wanted); len(slots) > 0; slots = o.slots(slots[len(slots)-1].Seq+1, batch, wanted) {
			page, err := l.proposalsAt(ctx, slots...)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, p := range page {
				if !yield(p, nil) {
					return
				}
			}
		}
	}
}
