package failover

import "context"

// freeCollection drops those pins of the hosts that have long been down which can safely be dropped.
// A host that is back sooner finishes its work.
func (m Mover) freeCollection(ctx context.Context, c census) error {
	for hostID, absence := range c.Absences {
		if c.now.Sub(absence.Since) < forgetAfter {
			continue
		}
		if err := m.Catalog.DropGuardedPins(ctx, c.Roll, hostID); err != nil {
			return err
		}
	}
	return nil
}
