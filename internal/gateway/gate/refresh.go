package gate

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

const (
	refreshTimeout = 10 * time.Second
	retryPause     = 250 * time.Millisecond
)

// Grant returns the last grant that was read.
func (g *Gate) Grant() *Grant { return g.grant.Load() }

// Refresh reads the session's grant again, and ends what it no longer allows.
func (g *Gate) Refresh(ctx context.Context) (*Grant, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	if err := g.Limits.refreshing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.Limits.refreshing.Release(1)
	before := g.grant.Load()
	next, err := g.readGrant(ctx, before)
	if err != nil || next == before {
		return next, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.grant.Store(next)
	for u := range g.uses {
		if !u.Allowed(next) {
			u.Cut()
		}
	}
	if before != nil {
		before.CloseIdle()
	}
	return next, nil
}

func (g *Gate) readGrant(ctx context.Context, before *Grant) (*Grant, error) {
	c := g.Host.Catalog
	s, err := g.LatestSession(ctx)
	if api.HasCode(err, api.CodeNotFound) || err == nil && (s.Epoch != g.Session.Epoch || !s.DeletedAt.IsZero()) {
		return &Grant{Stale: true, Policy: &policy.Policy{}, host: g.Host, fence: g.Fence}, nil
	}
	if err != nil {
		return nil, err
	}
	if before != nil && !before.Stale && before.Permit.PolicyID == s.PolicyID && before.Staged == s.Staged() {
		same, err := c.Unchanged(ctx, before.Permit.Revisions)
		if err != nil {
			return nil, err
		}
		if same {
			return before, nil
		}
	}
	next, err := g.Host.ReadPolicy(ctx, s.Project, s.PolicyID)
	if err == nil {
		next.Staged, next.fence = s.Staged(), g.Fence
	}
	return next, err
}

// LatestSession reads the record that says whether the execution is still the
// session's, and under which policy. A build has none, and keeps its policy.
func (g *Gate) LatestSession(ctx context.Context) (*catalog.Session, error) {
	if g.Build {
		return &g.Session, nil
	}
	return g.Host.Catalog.Sessions.Get(ctx, g.Session.Project, g.Session.ID)
}

// Poke tells Follow that the grant may have changed.
func (g *Gate) Poke() {
	select {
	case g.poked <- struct{}{}:
	default:
	}
}

// Follow keeps the grant up to date until Ctx ends.
func (g *Gate) Follow() {
	changes := g.Host.Catalog.Subscribe(g.Poke)
	defer changes.Close()
	for {
		changes.Set(g.sources()...)
		select {
		case <-g.Ctx.Done():
			return
		case <-g.poked:
		}
		if _, err := g.Refresh(g.Ctx); err != nil {
			BackOff(g.Ctx)
			g.Poke()
		}
	}
}

// sources returns the keys of the records that the grant was read from.
func (g *Gate) sources() []string {
	keys := slices.Collect(maps.Keys(g.Grant().Permit.Revisions))
	if g.Build {
		return keys
	}
	return append(keys, g.Host.Catalog.Sessions.Key(g.Session.Project, g.Session.ID))
}

// Recheck returns the latest grant that it can get quickly. A refusal calls it
// first, so that a permission works as soon as it has been given.
func (g *Gate) Recheck(ctx context.Context) *Grant {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, _ = g.Refresh(ctx) // the last one stands while etcd is down
	return g.grant.Load()
}

// BackOff waits a moment after a failure, or until ctx ends.
func BackOff(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, retryPause)
	defer cancel()
	<-ctx.Done()
}
