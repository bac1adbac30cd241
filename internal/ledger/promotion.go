package ledger

import (
	"cmp"
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// promotionKey holds the ID of the one fork of a checkpoint that is being promoted.
// A session that is not a fork has a key to itself.
func promotionKey(s *catalog.Session) string {
	return root + "promotions/" + s.Project + "/" + cmp.Or(s.CheckpointID, s.ID)
}

func promotionEvent(ctx context.Context, s *catalog.Session, verb string) clientv3.Op {
	return catalog.Event{
		Type: "promotion." + verb, Project: s.Project, ObjectID: s.ID, ObjectName: s.Name, SessionID: s.ID, Data: map[string]string{"checkpoint_id": s.CheckpointID},
	}.Op(ctx)
}

// contest returns the session's desk and the promotion's record, and fails if a sibling has won or is being promoted.
func (c *courier) contest(ctx context.Context) (d desk, holder stored[string], _ error) {
	d = deskOf(c.s)
	kvs, err := c.l.read(ctx, append(d.keys(), promotionKey(c.s))...)
	if err != nil {
		return d, holder, err
	}
	d, err = d.parse(kvs)
	holder.revision = kvs[2].GetModRevision()
	if err := errors.Join(err, decode(kvs[2], &holder.value)); err != nil {
		return d, holder, err
	}
	if d.LostTo != "" {
		return d, holder, api.Errorf(api.CodeWrongState, "session %q cannot be promoted, because its sibling %s was: delete it, or fork the checkpoint again", c.s.Name, d.LostTo)
	}
	return d, holder, c.checkHolder(ctx, holder.value)
}

// checkHolder fails if id is that of a sibling which can still finish its promotion.
func (c *courier) checkHolder(ctx context.Context, id string) error {
	if id == "" || id == c.s.ID {
		return nil
	}
	other, err := c.l.cfg.Catalog.Sessions.Get(ctx, c.s.Project, id)
	if api.HasCode(err, api.CodeNotFound) || err == nil && (!other.Staged() || !other.Alive()) {
		return nil
	}
	if err != nil {
		return err
	}
	return api.Errorf(api.CodeWrongState, "session %q has a sibling, %q, whose promotion has begun: finish that with `cairn promote %[2]s`, or give it up with `cairn promote %[2]s --abandon`", c.s.Name, other.Name)
}

// beginPromotion joins the session's own promotion, if one has begun.
func (c *courier) beginPromotion(ctx context.Context) error {
	d, holder, err := c.contest(ctx)
	if err != nil {
		return err
	}
	if holder.value == c.s.ID {
		c.promoting = holder.revision
		return nil
	}
	key := promotionKey(c.s)
	// The rulings are compared because a sibling that has just finished has changed them.
	resp, err := c.l.txn(ctx, []clientv3.Cmp{unchanged(key, holder.revision), d.sameRulings()}, []clientv3.Op{put(key, c.s.ID), promotionEvent(ctx, c.s, "started")})
	if err != nil {
		return err
	}
	if !resp.Succeeded {
		return errAgain
	}
	c.promoting = resp.Header.Revision
	return nil
}

// checkPromotion fails if the courier's promotion is over or, if it works for none, while there is one.
func (c *courier) checkPromotion(ctx context.Context) error {
	key := promotionKey(c.s)
	kvs, err := c.l.read(ctx, key)
	if err != nil {
		return err
	}
	var holder string
	if err := decode(kvs[0], &holder); err != nil {
		return err
	}
	switch revision := kvs[0].GetModRevision(); {
	case c.promoting != 0 && (revision != c.promoting || !c.s.Staged()):
		return api.Errorf(api.CodeWrongState, "it was abandoned, or finished by another call: `cairn session show %s` says how it writes", c.s.Name)
	case c.promoting == 0:
		// An approval may help its own session's promotion along.
		c.beside = revision
		return c.checkHolder(ctx, holder)
	}
	return nil
}

// AbandonPromotion lets a session's siblings be promoted after its own promotion has stopped.
// What that has sent stays sent. It does nothing if the session has none under way.
func (l *Ledger) AbandonPromotion(ctx context.Context, s *catalog.Session) error {
	key := promotionKey(s)
	own := clientv3.Compare(clientv3.Value(key), "=", string(put(key, s.ID).ValueBytes()))
	_, err := l.txn(ctx, []clientv3.Cmp{own}, []clientv3.Op{clientv3.OpDelete(key), promotionEvent(ctx, s, "abandoned")})
	return err
}
