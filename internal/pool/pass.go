package pool

import (
	"context"
	"maps"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	// passInterval is for what no watch tells of: sessions that end, and hosts that fall silent.
	passInterval = 10 * time.Second
	// withdrawTimeout keeps an etcd that is down from holding up hostd's exit.
	withdrawTimeout = 2 * time.Second
)

// passes is the loop that brings this host's pools to what etcd asks for.
type passes struct {
	*Keeper
	records *catalog.Subscription
	checks  map[string]check
	// room and waiting are what etcd has been told. They are nil when that is unknown.
	room, waiting catalog.Counts
}

// Start keeps the pools until hostd stops. Call it once what an earlier hostd left has been removed.
func (k *Keeper) Start() {
	ctx := k.Tasks.Context()
	k.Tasks.Go(func() {
		for ; !k.Tasks.Closed(); time.Sleep(250 * time.Millisecond) {
			_ = k.Catalog.WatchPools(ctx, k.wake) // a pass reports an etcd that is down
		}
	})
	l := &passes{Keeper: k, records: k.Catalog.Subscribe(k.wake)}
	// An earlier hostd's counts must be gone before this one answers.
	k.Tasks.Report("empty the pools", k.HostID, l.publish(ctx, catalog.Counts{}, catalog.Counts{}))
	k.Tasks.Go(func() { l.run(ctx) })
}

func (l *passes) run(ctx context.Context) {
	defer l.records.Close()
	for ctx.Err() == nil {
		listed, err := l.pass(ctx)
		l.Tasks.Report("keep the pools", l.HostID, err)
		var again <-chan time.Time
		if listed || err != nil {
			again = time.After(passInterval)
		}
		select {
		case <-l.due:
		case <-again:
		case <-ctx.Done():
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	_ = l.publish(leaving, catalog.Counts{}, catalog.Counts{}) // they count only while this host is up
}

// pass reports whether any pool is listed.
func (l *passes) pass(ctx context.Context) (listed bool, _ error) {
	pools, err := l.Catalog.ReadPools(ctx, l.HostID, l.Tasks.PassOver)
	if err != nil {
		return true, err
	}
	l.records.Set(pools.Keys...)
	wanted, err := l.allowed(ctx, pools.Wanted)
	if err != nil {
		return true, err
	}
	wanted = l.sound(ctx, wanted, pools.Damage)
	room, waiting := l.adopt(ctx, wanted, pools.Damage)
	if err := l.publish(ctx, room, waiting); err != nil || len(wanted) == 0 {
		return len(pools.Keys) > 0, err
	}
	everyRoom, err := l.Catalog.Room(ctx)
	if err != nil {
		return true, err
	}
	shares := map[string]int{}
	for _, p := range wanted {
		shares[p.ID] = share(l.HostID, p.ID, p.Size, everyRoom)
	}
	l.resize(shares)
	return true, nil
}

// allowed cuts the pools down to their projects' quotas, and to nothing on a host that is drained.
func (l *passes) allowed(ctx context.Context, wanted []catalog.Pool) ([]catalog.Pool, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	self, _, err := l.Catalog.Hosts(ctx, l.HostID)
	if err != nil || len(self) == 0 || self[0].State != api.HostActive {
		return nil, err
	}
	unused := map[string]*api.Resources{}
	for i := range wanted {
		project := wanted[i].Project
		if unused[project] == nil {
			left, err := l.Catalog.UnusedQuota(ctx, project)
			if err != nil {
				return nil, err
			}
			unused[project] = &left
		}
		fitQuota(&wanted[i], unused[project])
	}
	return wanted, nil
}

// adopt makes wanted this host's pools. It returns how many VMs of each could wait here, and how many do.
func (k *Keeper) adopt(ctx context.Context, wanted []catalog.Pool, damage int64) (room, waiting catalog.Counts) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for id, p := range k.pools {
		if !lists(wanted, p.Pool) {
			p.end()
			delete(k.pools, id)
		}
	}
	room, waiting = catalog.Counts{}, catalog.Counts{}
	for _, w := range wanted {
		p := k.pools[w.ID]
		if p == nil {
			p = new(pool)
			p.ctx, p.end = context.WithCancel(ctx)
			k.pools[w.ID] = p
		}
		p.checked = checked{w, damage}
		held := len(p.waiting)
		if held > 0 {
			waiting[w.ID] = held
		}
		if k.filling == p {
			held++
		}
		if most := min(w.Size, held+k.Executions.RoomToWait(w.Snapshot, w.Size)); most > 0 {
			room[w.ID] = most
		}
	}
	return room, waiting
}

// publish writes only what has changed.
func (l *passes) publish(ctx context.Context, room, waiting catalog.Counts) error {
	set := func(told *catalog.Counts, now catalog.Counts, write func(context.Context, string, catalog.Counts) error) error {
		if *told != nil && maps.Equal(*told, now) {
			return nil
		}
		*told = nil
		err := write(ctx, l.HostID, now)
		if err == nil {
			*told = now
		}
		return err
	}
	if err := set(&l.waiting, waiting, l.Catalog.SetWaiting); err != nil {
		return err
	}
	return set(&l.room, room, l.Catalog.SetRoom)
}
