package catalog

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var errSourceChanged = errors.New("its session changed")

// Moved is the error for an operation that another host has overtaken. A retry
// goes to that host.
func Moved(s *Session) error {
	return api.Errorf(api.CodeUnavailable, "session %q is now with host %s: try again", s.Name, s.HostID)
}

// CreateCheckpoint is Checkpoints.Create, provided that source has had no other
// host or epoch since it was read. A host that has lost a session may hold
// marks that do not match the snapshot, or data that has been collected.
func (c *Catalog) CreateCheckpoint(ctx context.Context, record *Checkpoint, source *Session, request Request) (*Checkpoint, error) {
	record.Environment = source.Environment
	for latest := source; ; {
		var change txn
		change.require(clientv3.Compare(clientv3.ModRevision(c.Sessions.Key(source.Project, source.ID)), "=", latest.ModRevision), errSourceChanged)
		created, err := c.Checkpoints.create(ctx, &change, record, request)
		if !errors.Is(err, errSourceChanged) {
			return created, err
		}
		if latest, err = c.Sessions.Get(ctx, source.Project, source.ID); err != nil {
			return nil, err
		}
		if latest.HostID != source.HostID || latest.Epoch != source.Epoch {
			return nil, Moved(latest)
		}
	}
}
