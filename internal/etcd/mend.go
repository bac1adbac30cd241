package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	statusTimeout = 10 * time.Second
	shrinkTimeout = 10 * time.Minute
	// A member has room while one part in spareParts of its quota is free.
	spareParts = 64
	// A member answers nothing while it is defragmented, so it then gets this
	// many times as long to serve the deletions that will make room.
	restFactor = 10
	// defaultQuota is assumed of an etcd before 3.6, which does not tell its own.
	defaultQuota = 2 << 30
)

// ErrFull means that etcd has no room even without its old revisions.
var ErrFull = errors.New("etcd is full: purge sessions and checkpoints, or give it room " +
	"by restarting hostd if it is embedded, or by raising its --quota-backend-bytes")

// A Mender makes a full etcd take writes again. Once a member's file has reached
// its quota, etcd refuses every put until its alarm is cleared, and deleting
// keys does not make the file smaller. It is not safe for concurrent use.
type Mender struct {
	client *clientv3.Client
	// shrunkAt is the revision at which each member was last defragmented.
	shrunkAt  map[string]int64
	restUntil time.Time
}

// NewMender returns a Mender for the members that client was given.
func NewMender(client *clientv3.Client) *Mender {
	return &Mender{client: client, shrunkAt: map[string]int64{}}
}

// Condition is how one of etcd's members is doing.
type Condition struct {
	// Alarmed is true if it has raised an alarm, or has some other trouble.
	Alarmed bool
	// HalfFull is true if its data takes more than half of its quota.
	HalfFull bool
}

// Check asks any one member. Listing the alarms would cost a write to every member's log.
func (m *Mender) Check(ctx context.Context) (Condition, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	anyMember := m.client.Maintenance
	if conn := m.client.ActiveConnection(); conn != nil {
		// The client's own would dial for each call.
		anyMember = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(conn), m.client)
	}
	status, err := anyMember.Status(ctx, "")
	if err != nil {
		return Condition{}, err
	}
	return Condition{Alarmed: len(status.Errors) > 0, HalfFull: status.DbSizeInUse > cmp.Or(status.DbSizeQuota, defaultQuota)/2}, nil
}

// Mend drops a full etcd's old revisions, defragments its members one at a time,
// and clears the alarm if they then have room. It reports whether it cleared one.
func (m *Mender) Mend(ctx context.Context) (bool, error) {
	alarms, err := m.spaceAlarms(ctx)
	if err != nil || len(alarms) == 0 {
		return false, err
	}
	endpoints := m.client.Endpoints()
	if len(endpoints) == 0 {
		endpoints = []string{"the embedded member"}
	}
	rested := !time.Now().Before(m.restUntil)
	var failures []error
	for _, endpoint := range endpoints {
		err := m.makeRoom(ctx, endpoint, rested)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", endpoint, err))
		}
	}
	// A member that is down must not keep the others from taking writes. If it
	// comes back full, it raises the alarm again.
	err = errors.Join(failures...)
	if errors.Is(err, ErrFull) || len(failures) == len(endpoints) {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	for _, alarm := range alarms {
		_, err := m.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
		if err != nil {
			return false, fmt.Errorf("clear etcd's alarm: %w", err)
		}
	}
	return true, nil
}

func (m *Mender) spaceAlarms(ctx context.Context) ([]*etcdserverpb.AlarmMember, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	resp, err := m.client.AlarmList(ctx)
	if err != nil {
		return nil, fmt.Errorf("list etcd's alarms: %w", err)
	}
	return slices.DeleteFunc(resp.Alarms, func(a *etcdserverpb.AlarmMember) bool { return a.Alarm != etcdserverpb.AlarmType_NOSPACE }), nil
}

// makeRoom returns ErrFull if the member is left without room.
func (m *Mender) makeRoom(ctx context.Context, endpoint string, rested bool) error {
	status, err := m.status(ctx, endpoint)
	if err != nil || hasRoom(status) {
		return err
	}
	revision := status.Header.Revision
	mayShrink := revision != m.shrunkAt[endpoint] || status.DbSize-status.DbSizeInUse > status.DbSize/spareParts
	if !rested || !mayShrink {
		return ErrFull
	}
	began := time.Now()
	err = m.shrink(ctx, endpoint, revision)
	m.restUntil = time.Now().Add(restFactor * time.Since(began))
	if err != nil {
		return errors.Join(ErrFull, err)
	}
	m.shrunkAt[endpoint] = revision
	status, err = m.status(ctx, endpoint)
	// Before 3.6, etcd does not tell its quota. It raises the alarm again if need be.
	if err == nil && status.DbSizeQuota > 0 && !hasRoom(status) {
		return ErrFull
	}
	return err
}

func (m *Mender) shrink(ctx context.Context, endpoint string, revision int64) error {
	ctx, cancel := context.WithTimeout(ctx, shrinkTimeout)
	defer cancel()
	_, err := m.client.Compact(ctx, revision, clientv3.WithCompactPhysical())
	if err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return fmt.Errorf("compact: %w", err)
	}
	_, err = m.client.Defragment(ctx, endpoint)
	if err != nil {
		return fmt.Errorf("defragment: %w", err)
	}
	return nil
}

func (m *Mender) status(ctx context.Context, endpoint string) (*clientv3.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return m.client.Status(ctx, endpoint)
}

func hasRoom(s *clientv3.StatusResponse) bool {
	return s.DbSize < s.DbSizeQuota-s.DbSizeQuota/spareParts
}
