package console

import (
	"cmp"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/preview"
)

const (
	// briefBytes is how much of a body a list shows, and wholeBytes how much its own page does.
	briefBytes = 8 << 10
	wholeBytes = 1 << 20
	// fetchedBytes is the largest body that is fetched for a list.
	fetchedBytes = 256 << 10
	// atOnce is how many calls one page has under way.
	atOnce = 4
)

// A card is an item of the inbox, with the writes that it is about.
type card struct {
	api.InboxItem
	Key string
	// Action is the doubt, or the missed action that is most like the held write.
	Action  *actionView
	Waiting []proposalView
}

// Session names it, if it still can.
func (c card) Session() string { return cmp.Or(c.SessionName, c.SessionID) }

type actionView struct {
	api.Action
	// Request and Answer are nil for a reader, and if the ledger did not keep them.
	Request, Answer *preview.Write
	// Names is set on the action's own page.
	Names names
}

type proposalView struct {
	api.Proposal
	// Write is nil for a reader, and for a large one in a list.
	Write *preview.Write
	// Own is true, and Names is set, on the proposal's own page.
	Own   bool
	Names names
}

// Approvable keeps a list from offering to send what it has not shown.
func (p proposalView) Approvable() bool { return p.Own || p.Write != nil && !p.Write.Cut }

// Open reports whether it can be decided.
func (p proposalView) Open() bool {
	return p.State == api.ProposalPending && p.ActionState != api.ActionInDoubt && p.ActionState != api.ActionSending
}

type listed[T any] struct {
	Items []T
	Next  string
}

func (v *visit) inbox() error {
	found, err := v.api.Inbox(v.ctx, v.query("cursor"))
	if err != nil {
		return err
	}
	cards := make([]card, len(found.Items))
	// A failure to read one is shown in its card.
	_ = inParallel(len(cards), func(i int) error {
		cards[i] = v.card(found.Items[i])
		return nil
	})
	title := "Inbox"
	if len(cards) > 0 && found.NextCursor == "" && !v.Paged() {
		title = fmt.Sprintf("Inbox (%d)", len(cards))
	}
	return v.show(page{Name: "inbox", Section: "inbox", Title: title, Live: true, Data: listed[card]{cards, found.NextCursor}})
}

func inParallel(n int, do func(i int) error) error {
	var all errgroup.Group
	all.SetLimit(atOnce)
	for i := range n {
		all.Go(func() error { return do(i) })
	}
	return all.Wait()
}

func (v *visit) card(item api.InboxItem) (c card) {
	c.InboxItem = item
	switch {
	case item.Doubt != nil:
		c.Key, c.Action = "doubt-"+item.Doubt.ID, v.viewAction(*item.Doubt, briefBytes)
	case item.Unreadable != "":
		c.Key = api.DeriveID("unr", item.SessionID+"/"+item.Unreadable)
	case item.HoldError != "":
		c.Key = "holds-" + item.SessionID
	case item.Hold != nil:
		c.Key = api.DeriveID("hld", item.SessionID+"/"+item.Hold.Lane)
		id := item.Hold.ActionID
		if item.Hold.Nearest != nil {
			id = item.Hold.Nearest.ActionID
		}
		missed, err := v.api.Action(v.ctx, id)
		if err != nil {
			c.HoldError = err.Error()
			return c
		}
		c.Action = v.viewAction(*missed, briefBytes)
	default:
		c.Key, c.Waiting = "outbox-"+item.SessionID, v.viewProposals(item.Proposals)
	}
	return c
}

// viewAction does without a request that cannot be read, so that its doubt can still be settled.
func (v *visit) viewAction(a api.Action, limit int) *actionView {
	view := &actionView{Action: a}
	if !v.CanWrite() {
		return view
	}
	if content, err := v.api.ActionContent(v.ctx, a.ID); err == nil {
		view.Request, view.Answer = preview.Recorded(a, content.Request, limit), preview.Answer(content.Response, limit)
	}
	return view
}

// viewProposals leaves a write that cannot be read to the proposal's own page, which says why.
func (v *visit) viewProposals(proposals []api.Proposal) (views []proposalView) {
	for _, p := range proposals {
		view := proposalView{Proposal: p}
		if v.CanWrite() && p.BodyBytes <= fetchedBytes {
			if write, err := v.api.ProposedWrite(v.ctx, p.ID); err == nil {
				view.Write = preview.Proposed(*write, briefBytes)
			}
		}
		views = append(views, view)
	}
	return views
}
