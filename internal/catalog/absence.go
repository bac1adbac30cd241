package catalog

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// An Absence is what is known of a host that is down. Coming up removes it.
type Absence struct {
	Since time.Time `json:"since"`
	// Stopped is true if its hostd was told to stop.
	Stopped bool `json:"stopped,omitempty"`
	// Awaited is true for as long as that hostd's word lasts.
	Awaited bool `json:"-"`
}

// Roll is every host at one revision.
type Roll struct {
	Revision int64
	Hosts    []Host
	// Absences is by host ID.
	Absences map[string]Absence
}

// CallRoll reads which hosts are up, and what is known of the rest.
func (c *Catalog) CallRoll(ctx context.Context) (roll Roll, err error) {
	if roll.Hosts, roll.Revision, err = c.Hosts(ctx, ""); err != nil {
		return roll, err
	}
	then := []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithRev(roll.Revision)}
	resp, err := c.Txn(ctx, nil, clientv3.OpGet(hostAbsencePrefix, then...), clientv3.OpGet(hostAwaitedPrefix, then...))
	if err != nil {
		return roll, err
	}
	awaited := map[string]bool{}
	for _, kv := range resp.Responses[1].GetResponseRange().GetKvs() {
		awaited[string(kv.Key[len(hostAwaitedPrefix):])] = true
	}
	roll.Absences = map[string]Absence{}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		id := string(kv.Key[len(hostAbsencePrefix):])
		absence := Absence{Awaited: awaited[id]}
		if err := Decode(kv.Key, kv.Value, &absence); err != nil {
			return roll, err
		}
		roll.Absences[id] = absence
	}
	return roll, nil
}

// NewRollBell rings when a Roll may have changed.
func (c *Catalog) NewRollBell() Bell {
	return c.NewBell(Under(hostRecordPrefix), Under(hostUpPrefix), Under(hostAwaitedPrefix))
}

// StillDown holds while a host that the roll has as down has not been up since. Coming up rewrites its record.
func (r Roll) StillDown(hostID string) Conditions {
	return Conditions{absent(hostUpPrefix + hostID), clientv3.Compare(clientv3.ModRevision(hostRecordPrefix+hostID), "<", r.Revision+1)}
}

// NoteAbsence records that a host was first seen to be down now.
func (c *Catalog) NoteAbsence(ctx context.Context, roll Roll, hostID string) error {
	var t txn
	t.put(hostAbsencePrefix+hostID, Absence{Since: time.Now().UTC()})
	exists := clientv3.Compare(clientv3.CreateRevision(hostRecordPrefix+hostID), ">", 0)
	_, err := c.Txn(ctx, append(roll.StillDown(hostID), exists, absent(hostAbsencePrefix+hostID)), t.ops...)
	return err
}

// LeaveWord records that a host is stopping on purpose, and is to be awaited for a while.
func (c *Catalog) LeaveWord(ctx context.Context, hostID string, wait time.Duration) error {
	lease, err := c.Grant(ctx, wait)
	if err != nil {
		return err
	}
	var t txn
	t.put(hostAbsencePrefix+hostID, Absence{Since: time.Now().UTC(), Stopped: true})
	t.put(hostAwaitedPrefix+hostID, struct{}{}, clientv3.WithLease(lease.id))
	_, err = c.Txn(ctx, nil, t.ops...)
	return err
}

// guardedOwner stands for the host in the pins that Pinned takes.
func guardedOwner(hostID string) string { return hostID + "/guarded" }

// DropGuardedPins releases the pins that a host took with Pinned, if it is still down. That needs
// no word that it is dead, since what it would have committed under them is then refused.
func (c *Catalog) DropGuardedPins(ctx context.Context, roll Roll, hostID string) error {
	_, err := c.Txn(ctx, roll.StillDown(hostID), clientv3.OpDelete(PinPrefix+guardedOwner(hostID)+"/", clientv3.WithPrefix()))
	return err
}
