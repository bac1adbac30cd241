package catalog

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const logsPrefix = valuePrefix + "session-logs/"

// Logs is the value at /cairn/values/session-logs/ID: what hosts have shipped of a session's logs.
type Logs struct {
	Shipments []Shipment `json:"shipments"`
}

// A Shipment is the end of one host's logs. Each array has the console first, and then the egress log.
type Shipment struct {
	HostID    string    `json:"host_id"`
	At        time.Time `json:"at"`
	Stretches []Stretch `json:"stretches"`
	// Image holds each log from Start to End, which are positions in the host's own files, at Offset.
	Image  store.Image `json:"image"`
	Start  [2]int64    `json:"start"`
	End    [2]int64    `json:"end"`
	Offset [2]int64    `json:"offset"`
}

// A Stretch is what the executions from Epoch to LastEpoch added to one host's logs. It ends where the next begins.
type Stretch struct {
	Epoch     int64 `json:"epoch"`
	LastEpoch int64 `json:"last_epoch"`
	// ExecutionID is that of LastEpoch.
	ExecutionID string    `json:"execution_id"`
	Began       time.Time `json:"began"`
	From        [2]int64  `json:"from"`
	// Open is true until it has ended. Cut means that it did so with no hostd there, so its last lines may be lost.
	Open bool `json:"open,omitempty"`
	Cut  bool `json:"cut,omitempty"`
}

// Logs returns what has been shipped for a session, which may be nothing. A damaged record counts as that.
func (c *Catalog) Logs(ctx context.Context, sessionID string) (logs Logs, revision int64, _ error) {
	resp, err := get(ctx, c.Etcd, logsPrefix+sessionID)
	if err != nil || len(resp.Kvs) == 0 {
		return logs, 0, err
	}
	logs, err = parseLogs(resp.Kvs[0])
	return logs, resp.Kvs[0].ModRevision, err
}

func parseLogs(kv *mvccpb.KeyValue) (logs Logs, _ error) {
	switch err := Decode(kv.Key, kv.Value, &logs); {
	case err == nil:
		return logs, nil
	case api.HasCode(err, api.CodeIncompatible):
		return Logs{}, err
	}
	return Logs{}, nil
}

// ChangeLogs may call change more than once. A caller that adds an image has been Pinned since
// before it stored it. Once the session has gone it fails, so nothing is left behind.
func (c *Catalog) ChangeLogs(ctx context.Context, project, sessionID string, change func(*Logs) error) error {
	for {
		logs, revision, err := c.Logs(ctx, sessionID)
		if err != nil {
			return err
		}
		if err := change(&logs); err != nil {
			return err
		}
		var t txn
		t.require(clientv3.Compare(clientv3.CreateRevision(c.Sessions.Key(project, sessionID)), ">", 0), api.Errorf(api.CodeNotFound, "session %s has been deleted", sessionID))
		t.requirePin(ctx)
		t.require(unchangedSince(logsPrefix+sessionID, revision), errRaced)
		t.put(logsPrefix+sessionID, logs)
		if err := t.commit(ctx, c.Etcd); !errors.Is(err, errRaced) {
			return err
		}
	}
}

// RemoveLogs deletes a session's shipped logs, and in the same commit the unnamed records at keys.
func (c *Catalog) RemoveLogs(ctx context.Context, sessionID string, keys ...string) error {
	var t txn
	for _, key := range keys {
		t.delete(valuePrefix + key)
	}
	t.delete(logsPrefix + sessionID)
	return t.commit(ctx, c.Etcd)
}

// logRoots calls logs optional: their loss harms no session, and a collector of release 0.1.0 deletes them.
func logRoots(kv *mvccpb.KeyValue) (roots []Root, _ error) {
	logs, err := parseLogs(kv)
	for _, shipment := range logs.Shipments {
		roots = append(roots, Root{Owner: "the logs at " + string(kv.Key), Image: shipment.Image, Optional: true})
	}
	return roots, err
}
