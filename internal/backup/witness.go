package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const witnessInterval = 2 * time.Second

var errReplaced = errors.New("etcd's data was replaced while this hostd ran: start it again")

// A Witness notices an etcd that was put back from a copy and not made safe, by
// remembering on one host's disk how far it had got.
type Witness struct {
	// Catalog is not guarded, so that the finding can be recorded.
	Catalog           *catalog.Catalog
	Key               *keyring.Key
	ClusterID, HostID string
	Path              string
	Log               *slog.Logger

	guard *etcd.Guard
	seen  seen
}

// seen is the file at Path.
type seen struct {
	ClusterID  string    `json:"cluster_id"`
	RestoredAt time.Time `json:"restored_at,omitzero"`
	Revision   int64     `json:"revision"`
	// WentBack stays set while other writers bring the revision up again.
	WentBack bool `json:"went_back,omitempty"`
}

// Open returns the client that the host is to use, or etcd.ErrWentBack.
func (w *Witness) Open(ctx context.Context) (*clientv3.Client, error) {
	if err := catalog.LoadFile(w.Path, &w.seen); err != nil {
		return nil, err
	}
	h, revision, err := readHistory(ctx, w.Catalog)
	if err != nil {
		return nil, err
	}
	if w.seen.ClusterID != w.ClusterID || h.RestoredAt.After(w.seen.RestoredAt) {
		w.seen = seen{ClusterID: w.ClusterID, RestoredAt: h.RestoredAt}
	}
	w.guard = etcd.NewGuard(w.Catalog.Etcd, max(w.seen.Revision, revision))
	err = w.judge(ctx, h, revision, revision < w.seen.Revision)
	if err != nil {
		return nil, err
	}
	return w.guard.Client, w.save()
}

// Run keeps the file up to date until ctx ends. An error means that the host must stop.
func (w *Witness) Run(ctx context.Context) error {
	defer w.remember()
	guarded := catalog.New(w.guard.Client)
	for ticks := time.Tick(witnessInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		h, revision, err := readHistory(ctx, guarded)
		wentBack := w.guard.WentBack()
		if wentBack {
			h, revision, err = readHistory(ctx, w.Catalog)
		}
		w.remember()
		if err != nil {
			continue // those that need etcd report that it is down
		}
		err = w.judge(ctx, h, revision, wentBack)
		if err != nil {
			return err
		}
	}
}

// judge returns nil if the host may serve from an etcd that had h at revision.
func (w *Witness) judge(ctx context.Context, h history, revision int64, behind bool) error {
	switch {
	case h.NoticedBy != "":
		return wentBackError(h.NoticedBy)
	case h.RestoredAt.After(w.seen.RestoredAt):
		return errReplaced
	case behind, w.seen.WentBack, h.RestoredAt.Before(w.seen.RestoredAt):
		return w.stopCluster(ctx, h, revision)
	}
	return nil
}

// stopCluster keeps every host from serving until MakeSafe has run.
func (w *Witness) stopCluster(ctx context.Context, h history, revision int64) error {
	// An empty etcd must stay so to take a backup, and another cluster's is not at fault.
	identity, _, err := w.Catalog.Identity(ctx)
	if err == nil && identity.ID != w.ClusterID {
		return errReplaced
	}
	w.seen.WentBack = true
	failures := errors.Join(wentBackError(w.HostID), w.save())
	if err != nil {
		return errors.Join(failures, err)
	}
	actions := ledger.New(ledger.Config{Catalog: w.Catalog, Key: w.Key})
	quarantineErr := actions.SetQuarantine(ctx, true, "host "+w.HostID)
	h.NoticedBy = w.HostID
	notMadeSafeSince := clientv3.Compare(clientv3.ModRevision(historyKey), "<", revision+1)
	err = h.write(ctx, w.Catalog, notMadeSafeSince)
	return errors.Join(failures, quarantineErr, err)
}

func wentBackError(hostID string) error {
	return fmt.Errorf("%w, as host %s has noticed, so the ledger may lack actions that were sent: "+
		"stop every hostd, and run `hostd restore --in-place`", etcd.ErrWentBack, hostID)
}

// remember only logs a failure, since a host must outlive a full disk.
func (w *Witness) remember() {
	if w.guard.Seen() == w.seen.Revision {
		return
	}
	err := w.save()
	if err != nil {
		w.Log.Warn("note etcd's revision", "error", err)
	}
}

func (w *Witness) save() error {
	w.seen.Revision = w.guard.Seen()
	return catalog.SaveFile(w.Path, w.seen)
}
