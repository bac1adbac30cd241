package catalog

import "context"

// Sources returns the IDs of the sessions that exist, or that a checkpoint or a
// fork came from. It reads one revision, so a source cannot slip between a
// checkpoint that was just purged and the fork that was just made from it.
func (c *Catalog) Sources(ctx context.Context) (map[string]bool, error) {
	_, revision, err := c.Identity(ctx)
	if err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for kv, err := range scan(ctx, c.Etcd, c.Sessions.Prefix(), revision) {
		var s Session
		if err == nil {
			err = Decode(kv.Key, kv.Value, &s)
		}
		if err != nil {
			return nil, err
		}
		ids[s.ID], ids[s.SourceID] = true, true
	}
	for kv, err := range scan(ctx, c.Etcd, c.Checkpoints.Prefix(), revision) {
		var checkpoint Checkpoint
		if err == nil {
			err = Decode(kv.Key, kv.Value, &checkpoint)
		}
		if err != nil {
			return nil, err
		}
		ids[checkpoint.CapturedFrom] = true
	}
	return ids, nil
}
