package catalog

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// HostPrefix starts every key about a host:
//
//	/cairn/hosts/records/ID   a Host
//	/cairn/hosts/up/ID        present while that host renews a Lease
//	/cairn/hosts/starts/ID    a HostStart
//	/cairn/hosts/waiting/ID   the VMs that wait in its pools
//	/cairn/hosts/absences/ID  an Absence
//	/cairn/hosts/awaited/ID   present for a while after its hostd was told to stop
const HostPrefix = "/cairn/hosts/"

const (
	hostRecordPrefix  = HostPrefix + "records/"
	hostUpPrefix      = HostPrefix + "up/"
	hostStartPrefix   = HostPrefix + "starts/"
	hostWaitingPrefix = HostPrefix + "waiting/"
	hostAbsencePrefix = HostPrefix + "absences/"
	hostAwaitedPrefix = HostPrefix + "awaited/"
)

// Host is the record of a host.
type Host struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	Version    string    `json:"version"`
	VMM        string    `json:"vmm"`
	VMMVersion string    `json:"vmm_version"`
	Emulated   bool      `json:"emulated"`
	CPU        string    `json:"cpu"`
	CPUs       int       `json:"cpus"`
	MemoryMiB  int64     `json:"memory_mib"`
	StartedAt  time.Time `json:"started_at"`

	KeptVersions []string `json:"kept_vmm_versions,omitempty"`
	CPUFeatures  string   `json:"cpu_features,omitempty"`
	Kernel       string   `json:"kernel,omitempty"`
	CPUTemplate  string   `json:"cpu_template,omitempty"`
	GuestCPU     string   `json:"guest_cpu,omitempty"`
	TSCKHz       int      `json:"tsc_khz,omitempty"`
	ScalesTSC    bool     `json:"scales_tsc,omitempty"`

	State api.HostState `json:"state"`
	// Up is stored as false. Hosts sets it from the lease.
	Up          bool   `json:"up"`
	PeerAddress string `json:"peer_address,omitempty"`
}

// HostStart is the latest time that a host started. Each start has a new token,
// which only the data directory that made it knows.
type HostStart struct {
	Token string `json:"token"`
	Place string `json:"place"`
}

// Hosts returns the hosts whose IDs start with prefix, as they were at revision.
func (c *Catalog) Hosts(ctx context.Context, prefix string) (hosts []Host, revision int64, _ error) {
	resp, err := c.Txn(ctx, nil, clientv3.OpGet(hostRecordPrefix+prefix, clientv3.WithPrefix()), clientv3.OpGet(hostUpPrefix+prefix, clientv3.WithPrefix()))
	if err != nil {
		return nil, 0, err
	}
	up := map[string]bool{}
	for _, kv := range resp.Responses[1].GetResponseRange().GetKvs() {
		up[string(kv.Key[len(hostUpPrefix):])] = true
	}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		var h Host
		if err := Decode(kv.Key, kv.Value, &h); err != nil {
			return nil, 0, err
		}
		h.Up = up[h.ID]
		hosts = append(hosts, h)
	}
	return hosts, resp.Header.Revision, nil
}

// CompleteHostID is CompleteID for hosts.
func (c *Catalog) CompleteHostID(ctx context.Context, ref string) (string, error) {
	return c.CompleteID(ctx, "host", hostRecordPrefix, ref)
}

// LastStart returns a zero start for a host that has none.
func (c *Catalog) LastStart(ctx context.Context, id string) (last HostStart, up bool, revision int64, _ error) {
	resp, err := c.Txn(ctx, nil, clientv3.OpGet(hostStartPrefix+id), clientv3.OpGet(hostUpPrefix+id))
	if err != nil {
		return last, false, 0, err
	}
	for _, kv := range resp.Responses[0].GetResponseRange().GetKvs() {
		err = Decode(kv.Key, kv.Value, &last)
	}
	return last, resp.Responses[1].GetResponseRange().GetCount() > 0, resp.Header.Revision, err
}

// A HostChange is what ChangeHost commits.
type HostChange struct {
	// Record and Start are written if they are set.
	Record *Host
	Start  *HostStart
	// UpWith, if it is set, makes the host up for as long as it lasts.
	UpWith *Lease
	// Forget removes the record and the start.
	Forget bool
	// Before is the record that was read, which tells what event this is.
	Before Host
}

// ChangeHost reports false, and does nothing, if the host has changed or started
// since revision. One that has come up has changed, since that rewrites its record.
func (c *Catalog) ChangeHost(ctx context.Context, id string, revision int64, change HostChange) (bool, error) {
	var t txn
	if change.Record != nil {
		record := *change.Record
		record.Up = false
		t.put(hostRecordPrefix+id, record)
	}
	if change.Start != nil {
		t.put(hostStartPrefix+id, change.Start)
	}
	if change.UpWith != nil {
		t.ops = append(t.ops, clientv3.OpPut(hostUpPrefix+id, "", clientv3.WithLease(change.UpWith.id)))
	}
	if change.UpWith != nil || change.Forget {
		t.delete(hostAbsencePrefix + id)
		t.delete(hostAwaitedPrefix + id)
	}
	if change.Forget {
		t.delete(hostRecordPrefix + id)
		t.delete(hostStartPrefix + id)
		t.delete(hostWaitingPrefix + id)
		t.delete(poolRoomPrefix + id)
	}
	t.tell(ctx, hostEvents(change.Before, change.Record, change.UpWith != nil, change.Forget)...)
	if t.err != nil {
		return false, t.err
	}
	resp, err := c.Txn(ctx, []clientv3.Cmp{
		clientv3.Compare(clientv3.ModRevision(hostRecordPrefix+id), "<", revision+1),
		clientv3.Compare(clientv3.ModRevision(hostStartPrefix+id), "<", revision+1),
	}, t.ops...)
	return err == nil && resp.Succeeded, err
}
