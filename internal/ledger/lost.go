package ledger

import "context"

// DoubtSends is DeclareDead for one session, which has been taken from a host that fenced it.
// A proposal is left to its courier, which no fence stops.
func (l *Ledger) DoubtSends(ctx context.Context, sessionID, hostID string) error {
	return l.updateUnsettled(ctx, func(r *record) error {
		if r.SessionID != sessionID || r.Sender == nil || r.Sender.Host != hostID || r.Proposal != nil {
			return errNoChange
		}
		r.Sender = nil
		r.doubt("its host was lost while it was sending the request")
		return nil
	})
}
